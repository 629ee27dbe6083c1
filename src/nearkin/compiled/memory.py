"""Refusing work that cannot fit. The system would grant too large an array, and kill the process later."""

_SURE_TO_FIT = 2**27


class GpuMemoryError(MemoryError):
    """The memory that ran out is a GPU's, for which the remedies differ."""


def require_memory(size: int, what: str, remedy: str) -> None:
    """Raise MemoryError unless so many bytes are free."""
    if size <= _SURE_TO_FIT:
        return
    import psutil

    if size > (free := psutil.virtual_memory().available):
        raise MemoryError(
            f"{what} would take {size / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB of memory is free. {remedy}"
        )


def require_room_to_grow(added: int, listed: int, bytes_each: int, what: str, remedy: str) -> None:
    """The same for results that have just grown. Free memory is looked up only once in a million of them."""
    if listed >> 20 != (listed - added) >> 20:
        require_memory(bytes_each * listed, what, remedy)
