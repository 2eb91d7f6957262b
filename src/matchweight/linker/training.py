"""`linker.training`: estimating the prior, m and u."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from matchweight.linkage.stepwise import StepwiseTraining
from matchweight.training.em import TrainingSession

if TYPE_CHECKING:
    from matchweight.charts.style import Chart


@dataclass(frozen=True, repr=False)
class Session(TrainingSession):
    """A run of EM that can draw its own history."""

    def probability_two_random_records_match_iteration_chart(self) -> "Chart":
        from matchweight.charts.model import share_history_chart

        return share_history_chart(self)

    def match_weights_interactive_history_chart(self) -> "Chart":
        from matchweight.charts.model import levels_history_chart

        return levels_history_chart(self, as_weights=True)

    def m_u_values_interactive_history_chart(self) -> "Chart":
        from matchweight.charts.model import levels_history_chart

        return levels_history_chart(self, as_weights=False)


class Training(StepwiseTraining[Session]):
    session_type = Session
