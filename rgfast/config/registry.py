"""Maps the names that a config stores to the classes that implement them.

Built-in classes are listed by import path, so that finding a decoding strategy imports no torch. A
name in a saved model is only ever looked up here: loading a model imports no code that it names.
"""

import pkgutil
from collections.abc import Callable
from typing import Any, NamedTuple


class Registration(NamedTuple):
    module_class: type | str
    decoding_strategy: type | str | None = None


class Registry:
    """The classes that the setting `setting_name` can select."""

    def __init__(self, setting_name: str, decorator_name: str, **built_in: Registration) -> None:
        self._setting_name, self._decorator_name = setting_name, decorator_name
        self._registrations, self._built_in_names = dict(built_in), set(built_in)

    def add(self, name: str, registration: Registration) -> None:
        if name in self._built_in_names:
            raise ValueError(f"{self._setting_name} {name!r} is built in; choose another name")
        self._registrations[name] = registration

    def check_name(self, name: str) -> None:
        if name not in self._registrations:
            raise ValueError(
                f"{self._setting_name} must be one of {', '.join(self._registrations)}, got "
                f"{name!r}; register a custom class with rgfast.{self._decorator_name} first"
            )

    def get_module_class(self, name: str) -> Any:
        return _import_class(self._registrations[name].module_class)

    def get_decoding_strategy(self, name: str) -> Any:
        return _import_class(self._registrations[name].decoding_strategy)

    def find_name(self, module_class: type) -> str | None:
        """Return the name of `module_class`, or else of its nearest registered base class."""
        names = {self.get_module_class(name): name for name in self._registrations}
        return next((names[base] for base in module_class.__mro__ if base in names), None)


GENERATORS = Registry(
    "writer",
    "register_generator",
    left_to_right=Registration(
        "rgfast.model.autoregressive:AutoregressiveGenerator",
        "rgfast.generation:SampleAndRerankDecoder",
    ),
    one_pass=Registration(
        "rgfast.model.non_autoregressive:NonAutoregressiveGenerator",
        "rgfast.generation:NonAutoregressiveDecoder",
    ),
)
KEYWORD_SCORERS = Registry(
    "keyword_scorer", "register_keyword_scorer", sake=Registration("rgfast.model.sake:Sake")
)


def register_generator[T: type](
    name: str, decoding_strategy: type | None = None
) -> Callable[[T], T]:
    """Class decorator that makes a `ResponseGenerator` available as `Config(writer=name)`.

    `decoding_strategy` defaults to that of the nearest registered base class.
    """

    def register(generator_class: T) -> T:
        strategy = decoding_strategy or find_decoding_strategy(generator_class)
        GENERATORS.add(name, Registration(generator_class, strategy))
        return generator_class

    return register


def register_keyword_scorer[T: type](name: str) -> Callable[[T], T]:
    """Class decorator that makes a module available as `Config(keyword_scorer=name)`.

    Its constructor may take any of the parameters `config`, `embedding_size` and `tokenizer`.
    """

    def register(scorer_class: T) -> T:
        KEYWORD_SCORERS.add(name, Registration(scorer_class))
        return scorer_class

    return register


def find_decoding_strategy(generator_class: type) -> Any:
    if (name := GENERATORS.find_name(generator_class)) is None:
        raise ValueError(
            f"{generator_class.__name__} has no decoding strategy; decorate it with "
            "rgfast.register_generator(name, decoding_strategy)"
        )
    return GENERATORS.get_decoding_strategy(name)


def _import_class(target: type | str | None) -> Any:
    return pkgutil.resolve_name(target) if isinstance(target, str) else target
