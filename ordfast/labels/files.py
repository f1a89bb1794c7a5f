"""Examples with their labels as written, from the files that the user names or a folder holds."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..errors import InputError
from . import finding, layouts
from .cells import MARKUP_ADVICE, images_inside
from .columns import LIKELY_LABEL, LIKELY_SUBJECT
from .dataset import EVAL, SPLITS, SPLITS_FILE, Account, Example, NoGradesError, problem
from .folders import (
    are_grades,
    grade_folders,
    images_under,
    read_folders,
    split_in,
    with_folder_splits,
)
from .matching import Finder, Images, match
from .order import key
from .table import Table, read_table

FOLDERS = "folders"  # As the column of labels, it means the class folders.
_UNREAD = "tables that aren't read; if one holds the grades or splits, name it with --labels"


@dataclass
class Reader:
    data: Path
    columns: Mapping[str, str]
    votes: str
    likely_subject: str | None = None
    likely_label: str | None = None
    account: Account = field(default_factory=Account)
    files: list[Path] = field(default_factory=list)  # Those that were read.
    has_votes: bool = False
    guessed: str | None = None  # The column of grades, if its name doesn't say that it is.
    repeated_ids: Sequence[str] = ()  # Columns that could be the subjects.
    label: str | None = None  # The column of grades, if it was asked for and has a name.

    @property
    def root(self) -> Path:
        return self.data if self.data.is_dir() else self.data.parent

    @property
    def _likely(self) -> dict[str, str]:
        likely = {LIKELY_SUBJECT: self.likely_subject, LIKELY_LABEL: self.likely_label}
        return {role: str(name) for role, name in likely.items() if name}

    def read(self, labels: Sequence[Path]) -> list[Example]:
        if not labels and self.data.is_dir():
            return self._folder()
        files = [f for path in labels or [self.data] for f in self._files_at(path)]
        examples = self._files(files, named=files == list(labels))
        if len(files) == 1 and split_in(files[0].stem) == "train" and not examples[0].split:
            for other in finding.tables_in(files[0].parent):
                same = finding.family_of(other) == finding.family_of(files[0])
                if same and split_in(other.stem) == "val":
                    self.account.notes.append(f"{other} isn't read; a second --labels would add it")
        return examples

    def _files_at(self, path: Path) -> list[Path]:
        if not path.is_dir():
            return [path]
        if found := self._certain_files(path) or self._likely_files(path):
            return found
        complaint = f"{path} holds no label file that ordfast knows: name it with --labels"
        raise InputError(". ".join([complaint, *_unread_xml(path)]))

    def _certain_files(self, folder: Path) -> list[Path]:
        """Files that hold the labels, whatever folders the images are in."""
        file = layouts.find_label_file(folder)
        if file and not layouts.is_special(file):
            files = finding.files_for_splits(folder)
            if files and finding.family_of(files[0]) == finding.family_of(file):
                if file not in files:
                    self.account.notes.append(f"{file} isn't read, since each split has a file")
                return files
        return [file] if file else []

    def _likely_files(self, folder: Path) -> list[Path]:
        return finding.files_for_splits(folder) or finding.files_by_name(folder)

    def _folder(self) -> list[Example]:
        if self.columns.get("label") == FOLDERS:
            return self._class_folders()
        if files := self._certain_files(self.data):
            return self._files(files)
        tables = [t for t in finding.tables_in(self.data) if t.suffix not in (".txt", ".json")]
        if self.columns or len(grade_folders(self.data)) < 2:
            files = self._likely_files(self.data) or (tables if len(tables) == 1 else [])
            if files or self.columns:
                return self._files(files or self._files_at(self.data))
            self.account.problems += problem(_UNREAD, finding.tables_in(self.data))
            self.account.problems += _unread_xml(self.data)
            return self._class_folders()
        try:
            if files := self._likely_files(self.data):
                return self._in_place_of_folders(files)
        except NoGradesError:
            self.account = Account()
        except InputError as error:
            hint = f"To take the grades from the folders, pass --label-column {FOLDERS}"
            raise InputError(f"{error}. {hint}", error.code) from error
        for table in tables:
            self._refuse_rival(table)
        self.account.problems += problem(_UNREAD, files or tables)
        return self._class_folders()

    def _refuse_rival(self, file: Path) -> None:
        """If a table's grades cut across the folders, those may be just batches."""
        find = Finder(Images(self.root), [self.root])
        try:
            table = read_table(file, self._likely, find, Account())
            examples = match(table.rows, find, Account())
        except InputError:
            return
        if table.guessed or table.is_output or 2 * len(examples) <= len(images_under(self.root)):
            return
        if not are_grades([example.path.parent.name for example in examples], examples):
            raise InputError(
                f"{file} gives the images other grades than their folders do: "
                f"pass --labels {file}, or --label-column {FOLDERS}"
            )

    def _in_place_of_folders(self, files: list[Path]) -> list[Example]:
        """A column that isn't named for grades replaces class folders only if it repeats them."""
        examples = self._files(files)
        pairs = {(key(example.grade), key(example.path.parent.name)) for example in examples}
        if not self.guessed or all(label == folder for label, folder in pairs):
            return examples
        if len(pairs) == len(dict(pairs)) == len({folder for _, folder in pairs}):
            raise NoGradesError("it only numbers the folders")
        raise InputError(f"if the grades are in {files[0]}, pass --label-column {self.guessed!r}")

    def _class_folders(self) -> list[Example]:
        skipped: Counter[str] = Counter()
        examples, problems = read_folders(layouts.class_folders(self.data), skipped)
        self.files, self.has_votes, self.repeated_ids, self.label = [], False, (), None
        self.account.notes.append("Labels from class folders")
        if hidden := skipped["hidden"]:
            self.account.notes.append(f"Skipped: hidden: {hidden:,}")
        self.account.problems += problems
        return examples

    def _files(self, files: list[Path], *, named: bool = False) -> list[Example]:
        """`named` files are the user's choice, so none of them is passed over."""
        images, examples = Images(self.root), []
        if self.data.is_file() and self.data not in files:
            images.embedded = images_inside(self.data)
        descriptions: list[str] = []
        rivals: Sequence[str] = ()
        for file, split in _with_splits(files):
            find = Finder(images, self._bases(file, len(files)))
            try:
                table = self._table(file, find)
                if descriptions and table.guessed and not self.guessed:
                    raise NoGradesError(f"{file} lacks the other files' column of grades")
            except InputError as error:
                if named or split != "test":  # A competition's test file has no grades.
                    raise
                self.account.problems.append(f"the test file is passed over: {error}")
                continue
            rows = [row._replace(split=row.split or split) for row in table.rows]
            examples += match(rows, find, self.account)
            whose = f"Labels for {split}" if split else "Labels"
            descriptions.append(f"{whose} from {table.description}")
            self.has_votes = self.has_votes or table.has_votes
            self.repeated_ids = self.repeated_ids or table.repeated_ids
            self.label = self.label or table.label
            self.guessed, rivals = table.guessed, table.rivals
        if len(descriptions) > 4:
            descriptions[3:] = [f"Labels from {len(descriptions) - 3:,} more files"]
        self.account.notes[:0] = descriptions
        what = "other columns look like grades too; if one is meant, pass --label-column"
        self.account.problems += problem(what, rivals)
        self.files = files
        if not examples:
            start = f"{files[0]} labels no image under {self.root}"
            raise NoGradesError("; ".join([start, *self.account.problems]))
        return with_folder_splits(_folds_from_zero(examples), self.root)

    def _bases(self, file: Path, count: int) -> list[Path]:
        """The folders that a file's paths may start from."""
        if file.name == SPLITS_FILE:
            return [self.root, Path(), file.parent.parent]
        return [self.root, file.parent] if count == 1 else [file.parent, self.root]

    def _table(self, file: Path, find: Finder) -> Table:
        if layouts.is_special(file):
            return Table(list(layouts.read_layout(file, self.votes)), str(file))
        return read_table(file, {**self.columns, **self._likely}, find, self.account)


def _unread_xml(folder: Path) -> list[str]:
    found = problem("files that aren't read", finding.tables_in(folder, [".xml"]), shown=2)
    return [f"{files}. {MARKUP_ADVICE}" for files in found]


def _with_splits(files: list[Path]) -> Sequence[tuple[Path, str | None]]:
    """Files give splits by their names if they name several. Training's come first."""
    splits = {file: finding.split_of(file) for file in files}
    if len(set(splits.values())) < 2:
        return [(file, None) for file in splits]
    if unnamed := [file for file, split in splits.items() if not split]:
        raise InputError(f"{unnamed[0]} needs train, val or test in its name, as the others have")
    return [(file, split) for split in (*SPLITS, EVAL) for file in splits if splits[file] == split]


def _folds_from_zero(examples: list[Example]) -> list[Example]:
    if min((e.fold for e in examples if e.fold is not None), default=0) != 1:
        return examples
    return [replace(e, fold=e.fold and e.fold - 1) for e in examples]
