"""A user's folder, and the proof that it is as it was."""


def snapshot(folder):
    """Returns the mode, the time of the last change and the bytes of everything in the folder."""
    return {
        path.relative_to(folder): (
            path.stat().st_mode,
            path.stat().st_mtime_ns,
            path.is_file() and path.read_bytes(),
        )
        for path in (folder, *folder.rglob("*"))
    }
