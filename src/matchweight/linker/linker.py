"""The way into a model and its tables."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from matchweight.engines.base import Engine
from matchweight.linkage.backend import Backend
from matchweight.linkage.job import as_tables, open_job
from matchweight.linkage.local import LocalBackend
from matchweight.linker.blocking_analysis import BlockingAnalysis
from matchweight.linker.clustering import Clustering
from matchweight.linker.inference import Inference
from matchweight.linker.misc import Misc, TableManagement
from matchweight.linker.training import Training
from matchweight.model.storage import SettingsLike, read_settings
from matchweight.remote.engine import RemoteEngine
from matchweight.remote.opening import engine_for, open_remote

if TYPE_CHECKING:
    from matchweight.evaluation.evaluator import Evaluator
    from matchweight.linker.visualisations import Visualisations


class Linker:
    """Trains a model on one or more tables, scores their pairs and clusters them.

    `settings` is a `SettingsCreator`, a dictionary, or the path of a model saved by matchweight or
    Splink. The linker trains its own copy, which is `linker.settings`.
    """

    def __init__(
        self,
        table_or_tables: Any,
        settings: SettingsLike,
        engine: Engine | RemoteEngine | None = None,
    ) -> None:
        model, frequencies = read_settings(settings)
        chosen = engine_for(table_or_tables, engine)
        if isinstance(chosen, RemoteEngine):
            self._attach(open_remote(as_tables(table_or_tables), model, frequencies, chosen))
        else:
            self._attach(LocalBackend(open_job(table_or_tables, model, frequencies, chosen)))

    @classmethod
    def of(cls, backend: Backend) -> "Linker":
        linker = cls.__new__(cls)
        linker._attach(backend)
        return linker

    def _attach(self, backend: Backend) -> None:
        self._backend, self.job, self.settings = backend, backend.pilot, backend.job.settings
        self.training = Training(backend)
        self.inference = Inference(backend)
        self.clustering = Clustering(backend)
        self.blocking_analysis = BlockingAnalysis(backend)
        self.table_management = TableManagement(backend)
        self.misc = Misc(backend)

    @cached_property
    def evaluation(self) -> "Evaluator":
        from matchweight.evaluation.evaluator import Evaluator

        return Evaluator(self._backend.whole("evaluation"))

    @cached_property
    def visualisations(self) -> "Visualisations":
        from matchweight.linker.visualisations import Visualisations

        return Visualisations(self._backend)
