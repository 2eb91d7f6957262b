"""The embedded engine."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal

from matchweight.engines.base import Registered, Workspace
from matchweight.engines.limits import at_least_one, to_bytes
from matchweight.engines.local.database import Database
from matchweight.engines.local.sql_workspace import SqlWorkspace
from matchweight.engines.local.workspace import KernelWorkspace
from matchweight.errors import check_names, find_column
from matchweight.tables.frames import to_arrow
from matchweight.tables.records import Records
from matchweight.threads import available_threads

_LOWERINGS = {"kernel": KernelWorkspace, "sql": SqlWorkspace}
MAX_PAIRS = 2e11


class DuckDBAPI:
    """Runs on this machine. DuckDB computes what depends on one record, and the kernel the rest.

    With `lowering="sql"` DuckDB does it all, more slowly and with the same results. Work that would
    need more than `memory_limit` (by default 80% of the machine's), or compare more than
    `max_pairs`, is refused before it starts.
    """

    def __init__(
        self,
        *,
        lowering: Literal["kernel", "sql"] = "kernel",
        threads: int | None = None,
        memory_limit: str | None = None,
        max_pairs: float = MAX_PAIRS,
    ) -> None:
        check_names([lowering], _LOWERINGS, "lowering")
        at_least_one(threads=threads, max_pairs=max_pairs)
        self.lowering, self.threads = lowering, threads or available_threads()
        self.max_pairs = max_pairs
        if memory_limit is None:
            self.database = Database(self.threads)
        else:
            self.memory_bytes = to_bytes(memory_limit)
            # The rest is for the records, which are outside DuckDB. Beyond its share it spills.
            self.database = Database(self.threads, f"{self.memory_bytes // 2:.0f} bytes")

    @cached_property
    def memory_bytes(self) -> float:
        """DuckDB's own default, which heeds a container's limit."""
        (found,) = self.database.stream("select current_setting('memory_limit')", "The memory")
        return to_bytes(found[0][0].as_py())

    def register(
        self,
        table: Any,
        *,
        dataset_display_name: str | None = None,
        rename: Mapping[str, str] | None = None,
    ) -> Registered:
        """Give a table a name for results, and its columns the names that the model uses."""
        arrow = to_arrow(table)
        names = {find_column(old, arrow.column_names): new for old, new in (rename or {}).items()}
        arrow = arrow.rename_columns([names.get(name, name) for name in arrow.column_names])
        return Registered(arrow, dataset_display_name, self)

    def open(self, records: Records, link_only: bool) -> Workspace:
        workspace = _LOWERINGS[self.lowering]
        return workspace(records, link_only, self.database, self.threads, self.max_pairs)
