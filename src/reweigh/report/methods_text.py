"""A methods paragraph that could go into a paper, with its references."""

from importlib.metadata import version

from reweigh.report.wording import baseline, comparison, level
from reweigh.results import Result

_WORKS = {
    "dml": "Chernozhukov V and others (2018). Double/debiased machine learning for treatment and structural "
    "parameters. The Econometrics Journal 21(1).",
    "stack": "van der Laan MJ, Polley EC, Hubbard AE (2007). Super learner. Statistical Applications in Genetics and "
    "Molecular Biology 6(1).",
    "drl": "Kallus N, Uehara M (2020). Double reinforcement learning for efficient off-policy evaluation in Markov "
    "decision processes. Journal of Machine Learning Research 21(167).",
    "ris": "Hanna JP, Niekum S, Stone P (2019). Importance sampling policy evaluation with an estimated behavior "
    "policy. ICML.",
    "is": "Precup D, Sutton RS, Singh S (2000). Eligibility traces for off-policy policy evaluation. ICML.",
    "dr": "Thomas PS, Brunskill E (2016). Data-efficient off-policy policy evaluation for reinforcement "
    "learning. ICML.",
    "fqe": "Le HM, Voloshin C, Yue Y (2019). Batch policy learning under constraints. ICML.",
    "mwl": "Uehara M, Huang J, Jiang N (2020). Minimax weight and Q-function learning for off-policy evaluation. ICML.",
    "mis": "Xie T, Ma Y, Wang YX (2019). Towards optimal off-policy evaluation for reinforcement learning with "
    "marginalized importance sampling. NeurIPS.",
    "ipcw": "Robins JM, Rotnitzky A (1992). Recovery of information and adjustment for dependent censoring using "
    "surrogate markers. In AIDS Epidemiology, Birkhäuser.",
    "fieller": "Fieller EC (1954). Some problems in interval estimation. Journal of the Royal Statistical "
    "Society B 16(2).",
    "hsu": "Hsu JC (1984). Constrained simultaneous confidence intervals for multiple comparisons with the best. "
    "The Annals of Statistics 12(3).",
    "uno": "Chandak Y and others (2021). Universal off-policy evaluation. NeurIPS.",
    "tan": "Tan Z (2006). A distributional approach for causal inference using propensity scores. Journal of the "
    "American Statistical Association 101(476).",
    "dorn": "Dorn J, Guo K (2023). Sharp sensitivity analysis for inverse propensity weighting via quantile balancing. "
    "Journal of the American Statistical Association 118(544).",
}
_ESTIMATORS = {
    "drl": ("double reinforcement learning", "drl"),
    "is": ("importance sampling", "is"),
    "ris": ("importance sampling", "is"),
    "wis": ("weighted importance sampling", "is"),
    "pdis": ("per-decision importance sampling", "is"),
    "wpdis": ("weighted per-decision importance sampling", "is"),
    "dr": ("the doubly robust estimator", "dr"),
    "wdr": ("the weighted doubly robust estimator", "dr"),
    "magic": ("MAGIC", "dr"),
    "mis": ("marginalised importance sampling", "mis"),
    "fqe": ("fitted Q evaluation", "fqe"),
    "dice": ("minimax weight learning", "mwl"),
    "model": ("rollouts in a model of the process that was learnt from the log", ""),
    "dm": ("a model of the value function", ""),
}


def methods_paragraph(result: Result) -> tuple[str, list[str]]:
    cited: list[str] = []

    def cite(*works: str) -> str:
        cited.extend(work for work in works if work and work not in cited)
        return f" [{', '.join(str(cited.index(work) + 1) for work in works)}]" if all(works) else ""

    chosen = (
        _ESTIMATORS.get(name, (f"the estimator {name}", "")) for name in dict.fromkeys(t.chosen for t in result.targets)
    )
    steps = "" if result.horizon == 1 else f" over {result.horizon:,} steps with a discount of {result.gamma:g}"
    among = f", among the episodes where {result.among} at the start" if result.among else ""
    sentences = [
        f"We estimated each policy's expected {'return' if steps else 'outcome'}{steps}{among}, from "
        f"{result.episodes:,} logged episodes, by {' and '.join(name + cite(work) for name, work in chosen)}."
    ]
    if result.behavior in ("logged", "refined"):
        sentences.append(
            "The logging policy's recorded probabilities were "
            + ("used." if result.behavior == "logged" else "refined by maximum likelihood.")
        )
    elif result.behavior is not None:
        sentences.append(f"The logging policy was estimated from the same log{cite('ris')}, by {result.behavior}.")
    if result.estimator == "auto" and result.behavior is not None:
        sentences.append(
            f"Outcomes were modelled by a stack of learners{cite('stack')}, cross-fitted over five folds{cite('dml')}."
        )
    if result.censored:
        sentences.append(
            f"Censoring, of {result.censored:,} episodes, was met by inverse probability weighting{cite('ipcw')}."
        )
    if result.lower is not None:
        compared = any(comparison(result, target) for target in result.targets)
        paired = f", and comparisons with {baseline(result)} are paired by episode"
        sentences.append(f"Intervals are {level(result)}{paired * compared}.")
    if any(target.ratio_to_reference for target in result.targets):
        sentences.append(f"Those of ratios are Fieller's{cite('fieller')}.")
    if len(result.targets) > 2 and result.could_be_best is not None:
        sentences.append(f"The set of policies that may be best allows for multiple comparisons{cite('hsu')}.")
    if any(target.distribution for target in result.targets):
        sentences.append(f"Quantiles and tail means come from the return's estimated distribution{cite('uno')}.")
    if result.behavior != "logged" and any(target.sensitivity for target in result.targets):
        sentences.append(
            f"Sensitivity to hidden confounding follows the marginal sensitivity model{cite('tan', 'dorn')}."
        )
    sentences.append(f"The analysis used Reweigh {version('reweigh')}.")
    return " ".join(sentences), [_WORKS[work] for work in cited]
