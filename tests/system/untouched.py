"""For showing that a folder was left exactly as it was."""


def contents(folder, with_times=False):
    """Each file's bytes and None for each folder, by name; perhaps with when each last changed."""
    found = {}
    for path in folder.rglob("*"):
        content = path.read_bytes() if path.is_file() else None
        name = str(path.relative_to(folder))
        found[name] = (content, path.stat().st_mtime_ns) if with_times else content
    return found
