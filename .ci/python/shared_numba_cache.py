"""A Numba cache locator that lets CI's two installations of one commit share their compiled kernels."""

from numba.core.caching import UserProvidedCacheLocator


class SharedCacheLocator(UserProvidedCacheLocator):
    """Numba's own locator adds a digest of the source file's path. Standoff still chooses the directory."""

    @classmethod
    def get_suitable_cache_subpath(cls, py_file: str) -> str:
        return "shared"
