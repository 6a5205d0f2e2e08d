"""A result's weights, scores, figures and notebook table, which are made when they are asked for."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING

from reweigh.errors import InputError
from reweigh.methods.details import Details
from reweigh.results import Result

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Views:
    details: Details
    whole: bool

    def weights(self) -> "pd.DataFrame":
        if not self.whole:
            raise InputError("This log was streamed, so its weights are not in memory. Ask for them with save_weights.")
        return self.details.weights()

    def scores(self) -> "pd.DataFrame":
        if not self.whole:
            raise InputError(
                "This log was streamed, so its episodes' scores are not in memory. To read it whole, make batch_rows "
                "at least its number of rows."
            )
        return self.details.scores()

    def figures(self, result: Result) -> dict[str, "Figure"]:
        from reweigh.report.log_page import log_figures

        if not self.whole and self.details.streamed_checks is None:
            raise InputError("This log was streamed with figures=False. Leave that out to have its figures.")
        return log_figures(result, self.details.checks(result.confidence))

    def table(self, result: Result) -> str:
        from reweigh.report import wording
        from reweigh.report.page import render

        tables = [
            make(result)
            for make in (wording.estimate_rows, wording.overlap_rows, wording.group_rows, wording.distribution_rows)
        ]
        lines = (
            *wording.overlap_lines(result),
            *wording.needed_lines(result),
            *wording.robustness_lines(result),
            *result.warnings,
        )
        names = [*(target.target for target in result.targets), *result.declined]
        return render("notebook.html", list(filter(os.path.exists, names)), tables=tables, lines=lines)
