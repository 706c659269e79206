"""The user's own data sets in an experiment."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path

from linkprob.errors import LinkprobError, format_setting


def find_data_files(directory: str | None, pattern: str, reserved_names: Collection[str]) -> dict[str, Path]:
    """Find the files that match `pattern`, smallest first so that the first results come soon.

    Args:
        directory: With None, there are no files.
        reserved_names: The names of the experiment's own data sets.

    Returns:
        Each file by a distinct name: its stem, or its relative path joined by "_" if another data set has that name.
    """
    if directory is None:
        return {}
    root = Path(directory).expanduser()
    setting = format_setting("experiment.pattern")
    if not pattern or Path(pattern).is_absolute():
        raise LinkprobError(f"{setting} must be a relative glob pattern; got {pattern!r}.")
    paths = sorted(filter(Path.is_file, root.glob(pattern)), key=lambda path: (path.stat().st_size, path))
    if not paths:
        raise LinkprobError(f"{directory} has no file like {pattern}. Set {setting} to match your files.")
    name_counts = Counter([*reserved_names, *(path.stem for path in paths)])
    return {
        path.stem if name_counts[path.stem] == 1 else "_".join(path.relative_to(root).parts): path for path in paths
    }
