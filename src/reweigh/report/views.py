"""A result's weights, figures and notebook table, which are made when they are asked for."""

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

    def figures(self, result: Result) -> dict[str, "Figure"]:
        from reweigh.report.log_page import log_figures

        return log_figures(result, self.details.checks(result.confidence))

    def table(self, result: Result) -> str:
        from reweigh.report import wording
        from reweigh.report.page import render

        tables = wording.estimate_rows(result), wording.group_rows(result), wording.distribution_rows(result)
        lines = *wording.needed_lines(result), *wording.robustness_lines(result), *result.warnings
        names = [*(target.target for target in result.targets), *result.declined]
        return render("notebook.html", list(filter(os.path.exists, names)), tables=tables, lines=lines)
