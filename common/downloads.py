"""Downloads a public data file once, verifies its checksum and keeps it in the user's cache directory."""

from pathlib import Path
lazy from http.client import HTTPException
lazy from urllib.request import urlopen

lazy import platformdirs
lazy import pooch

from wuglab.common.errors import InputError

DEFAULT_TIMEOUT_SECONDS = 20


def fetch_cached_file(
    url: str, sha256: str, file_name: str, max_byte_count: int, remedy: str, timeout: float = DEFAULT_TIMEOUT_SECONDS
) -> Path:
    """Return the path of a verified copy of `url`. It is downloaded if the cached copy is missing or corrupt.

    Args:
        url: The location of the file.
        sha256: The expected SHA-256 digest, in hexadecimal.
        file_name: The name of the copy in the cache directory.
        max_byte_count: The largest response that is accepted. It is held in memory.
        remedy: What the user can do instead, appended to each error message.
        timeout: The limit in seconds on connecting and on each wait for data.

    Raises:
        InputError: The download failed, was too large or had another checksum. Nothing is added to the cache.
    """

    # pooch's HTTPDownloader has no size limit.
    def download_with_limit(url: str, output_path: str, _registry: object) -> None:
        with urlopen(url, timeout=timeout) as response:
            content = response.read(max_byte_count + 1)
        if len(content) > max_byte_count:
            raise InputError(f"{url}: the download exceeds the limit of {max_byte_count:,} bytes. {remedy}")
        Path(output_path).write_bytes(content)

    cache_directory = platformdirs.user_cache_path("wuglab")
    try:
        path = pooch.retrieve(
            url,
            known_hash=f"sha256:{sha256}",
            fname=file_name,
            path=cache_directory,
            downloader=download_with_limit,  # type: ignore[arg-type]  # pooch passes its arguments by position
        )
    except (OSError, HTTPException) as error:
        raise InputError(f"{url}: cannot download {file_name} to {cache_directory} ({error}). {remedy}") from error
    except ValueError as error:  # pooch's exception for a checksum mismatch
        raise InputError(
            f"{url}: the download does not have the expected checksum, and was not used. {remedy}"
        ) from error
    return Path(path)
