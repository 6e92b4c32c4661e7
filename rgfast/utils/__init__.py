"""Infrastructure that every layer may use. Only `devices` imports torch."""
