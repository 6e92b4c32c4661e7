"""The model directory: reading, atomic writing and migration. Only `weights` imports torch."""
