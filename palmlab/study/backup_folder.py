"""The two kinds of backup. A plain one is a study; an encrypted one has NAME.age for each of its files."""

import io
from contextlib import suppress
from pathlib import Path

from palmlab.core.errors import StorageError
from palmlab.storage.atomic import PRIVATE_FOLDER, disk_errors, remove, replacing, sha256_of
from palmlab.storage.copying import convert_file, copy_file
from palmlab.storage.database import COPY_NAME, REGISTRY_NAME, install
from palmlab.storage.forgetting import path_hash
from palmlab.storage.sealed_json import read_sealed, write_sealed
from palmlab.study.checksums import is_intact
from palmlab.study.folder import StudyFolder, names_in

BACKUP_ID, LAST_CHANGE, UNFINISHED = "backup-", "last-change-", "unfinished"  # Marks in `records/`.
INDEX_VERSION = 1


class PlainBackup:
    """A backup that opens as a study. Files go by their names in the study, and threads may share it."""

    suffix = ""
    recipient = ""

    def __init__(self, folder: Path) -> None:
        self.folder, self.layout = folder, StudyFolder(folder)
        self.problems: list[str] = []

    def path(self, name: str) -> Path:
        """Return where a file of the study lies here."""
        return self.folder / (name + self.suffix)

    def marked(self, prefix: str) -> list[str]:
        """Return the rest of the name of each mark that starts with `prefix`."""
        names = names_in(self.layout.records_folder)
        return sorted(name.removeprefix(prefix) for name in names if name.startswith(prefix))

    def unmark(self, name: str) -> None:
        """Delete a mark."""
        with disk_errors(self.folder):
            remove(self.layout.records_folder / name)

    def cube_ids(self) -> set[str]:
        """Return the ids of the cube files that are here."""
        end = f".h5{self.suffix}"
        names = names_in(self.layout.cubes_folder)
        return {name.removesuffix(end) for name in names if name.endswith(end) and name[0] != "."}

    def holds(self, name: str, sha256: str, *, reread: bool = True) -> bool:
        """Return whether a file that is here is a good copy. Without `reread` it is taken on trust."""
        return not reread or is_intact(f"{self.folder}/{name}", sha256)

    def size_bytes(self, name: str) -> int:
        """Return the size that a file here had in the study."""
        with disk_errors(self.folder):
            return self.path(name).stat().st_size

    def put(self, source: str, name: str, sha256: str, *, sync: bool = True) -> None:
        """Copy a file in. Raise as `copy_file` does."""
        copy_file(source, f"{self.folder}/{name}", sha256, sync=sync)

    def duplicate(self, name: str, other: str) -> None:
        """Copy a good file that is here to another name."""
        self.make_folder_for(other)
        copy_file(str(self.path(name)), str(self.path(other)), sha256_of(self.path(name)))

    def make_folder_for(self, name: str) -> None:
        """Make the private folders that a file needs."""
        with disk_errors(self.folder):
            for parent in reversed(Path(name).parents):
                (self.folder / parent).mkdir(PRIVATE_FOLDER, exist_ok=True)

    def put_registry(self, image: bytes) -> None:
        """Replace the registry and its copy."""
        install(self.layout.registry.path, image)

    def save(self) -> None:
        """Store what is known of the files that were put."""


class EncryptedBackup(PlainBackup):
    """A backup that only the secret key opens.

    Without that key a copy is verified by the checksum of its encrypted bytes, which an index keeps. The
    index names no file, and a restore does not need it.
    """

    suffix = ".age"

    def __init__(self, folder: Path, recipient: str) -> None:
        from palmlab.storage.age import encryption

        super().__init__(folder)
        self.recipient, self._encrypt = recipient, encryption(recipient)
        self._index_path = self.layout.records_folder / "index.json"
        index = read_sealed(self._index_path, INDEX_VERSION)
        # The plain and the encrypted SHA-256, and the size.
        self._index: dict[str, tuple[str, str, int]] = index["files"] if index else {}
        if not index and self.cube_ids() and not self.marked(UNFINISHED):
            self.problems += [
                f"{self._index_path} was damaged or missing, so every file was encrypted again."
            ]

    def holds(self, name: str, sha256: str, *, reread: bool = True) -> bool:
        plain, encrypted, _ = self._index.get(path_hash(name), ("", "", 0))
        return plain == sha256 and super().holds(name + self.suffix, encrypted, reread=reread)

    def size_bytes(self, name: str) -> int:
        return self._index.get(path_hash(name), ("", "", 0))[2]

    def put(self, source: str, name: str, sha256: str, *, sync: bool = True) -> None:
        dest = f"{self.folder}/{name}{self.suffix}"
        encrypted = convert_file(source, dest, self._encrypt, read=sha256, sync=sync)
        with disk_errors(source):
            self._index[path_hash(name)] = sha256, encrypted, Path(source).stat().st_size

    def duplicate(self, name: str, other: str) -> None:
        super().duplicate(name, other)
        self._index[path_hash(other)] = self._index[path_hash(name)]

    def put_registry(self, image: bytes) -> None:
        self._encrypt(io.BytesIO(image), encrypted := io.BytesIO())
        for name in (REGISTRY_NAME, COPY_NAME):
            with replacing(self.path(name)) as temporary:
                temporary.write_bytes(encrypted.getvalue())
                if temporary.read_bytes() != encrypted.getvalue():
                    raise StorageError(f"{self.path(name)} did not read back.", "Check that disk.")

    def save(self) -> None:
        with suppress(StorageError):
            here = {path_hash(f"cubes/{cube_id}.h5") for cube_id in self.cube_ids()}
            others = (path for path in self.folder.glob("*") if path.name != "cubes")
            for path in (file for other in others for file in (other, *other.rglob("*.age"))):
                here.add(path_hash(self.layout.name_of(path).removesuffix(self.suffix)))
            self._index = {name: entry for name, entry in self._index.items() if name in here}
        write_sealed(self._index_path, INDEX_VERSION, {"files": self._index})
