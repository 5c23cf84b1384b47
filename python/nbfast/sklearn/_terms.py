"""A vectorizer's vocabulary, as the engine's table or as a dict, whichever is asked for."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from nbfast import _backend

if TYPE_CHECKING:
    from nbfast._native import Lexicon


def _noting_edits(method: Callable[..., Any]) -> Any:
    def edit(self: "_Watched", /, *args: Any, **kwargs: Any) -> Any:
        self.edited = True
        return method(self, *args, **kwargs)

    return edit


class _Watched(dict[Any, Any]):
    """Scripts do edit ``vocabulary_``, and the engine's table must then be made again."""

    edited = False

    __setitem__ = _noting_edits(dict.__setitem__)
    __delitem__ = _noting_edits(dict.__delitem__)
    __ior__ = _noting_edits(dict.__ior__)
    clear = _noting_edits(dict.clear)
    pop = _noting_edits(dict.pop)
    popitem = _noting_edits(dict.popitem)
    setdefault = _noting_edits(dict.setdefault)
    update = _noting_edits(dict.update)

    def __reduce__(self) -> Any:
        return dict, (dict(self),)


class Terms:
    """A large dict takes longer to make than the matrix, so it waits until it is needed."""

    def __init__(self, mapping: Mapping[Any, Any] | None, lexicon: "Lexicon | None" = None) -> None:
        if mapping is not None and type(mapping) in (dict, _Watched):
            mapping = _Watched(mapping)
            mapping.edited = True
        self._mapping, self._lexicon = mapping, lexicon

    def mapping(self) -> Mapping[Any, Any]:
        if self._mapping is None:
            assert self._lexicon is not None
            self._mapping = _Watched(zip(*self._lexicon.entries(), strict=True))
        return self._mapping

    def lexicon(self) -> "Lexicon | None":
        """None for a mapping whose edits would not be seen, or not from strings to columns."""
        if isinstance(mapping := self._mapping, _Watched) and mapping.edited:
            columns, lexicon = list(mapping.values()), None
            try:
                if min(columns) >= 0 and max(columns) < len(columns):
                    lexicon = _backend.engine.Lexicon(list(map(str.encode, mapping)), columns)
            except (TypeError, ValueError):
                pass
            self._lexicon, mapping.edited = lexicon, False
        return self._lexicon

    def __reduce__(self) -> Any:
        if self._mapping is None and self._lexicon is not None:
            return Terms, (dict(zip(*self._lexicon.entries(), strict=True)),)
        return Terms, (dict(self._mapping) if type(self._mapping) is _Watched else self._mapping,)
