"""Saving, loading and pickling, for the models that are held whole in one `.dgm` file."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

from dirigram.errors import InputError
from dirigram.formats.container import read_model, refusing_damage, write_model
from dirigram.formats.endings import check_dgm_ending
from dirigram.text.files import FilePath, check_readable


class SavedModel(ABC):
    kind: ClassVar[str]

    @abstractmethod
    def _parts(self) -> dict[str, Any]:
        """The JSON values and arrays that make up the model."""

    @classmethod
    @abstractmethod
    def _from_parts(cls, parts: dict[str, Any]) -> Self:
        """The model. Any parts that do not fit together raise an error here, and not at first use."""

    def save(self, path: FilePath) -> None:
        """Write the model to a file, which `load` and `dirigram.load` read.

        Args:
            path: A name that ends in `.dgm`. An existing file is replaced only once the new one is whole.
        """
        check_dgm_ending(self.kind, path)
        write_model(path, {"kind": self.kind, **self._parts()})

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Read a model that `save` wrote. This runs no code from the file.

        Args:
            path: A `.dgm` file that holds this kind of model.

        Returns:
            The model.
        """
        check_readable(path)
        parts = read_model(path)
        if parts["kind"] != cls.kind:
            raise InputError(f"{path} holds a {parts['kind']!r} model, not a {cls.kind}")
        with refusing_damage(path):
            return cls._from_parts(parts)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._from_parts, (self._parts(),)
