# What the rules look up in the config, by their wildcards.


# Inputs


def sources(wildcards):
    """A user's log and target tables, and the files of depends_on."""
    return [local(source) for source in study.domain(wildcards).sources]


def merged(wildcards):
    return study.domain(wildcards).merges(study.line(wildcards), fitting=bool(wildcards.get("fit")))


def estimate_inputs(wildcards):
    domain, line = study.domain(wildcards), study.line(wildcards)
    episodes = expand(DISTINCT if merged(wildcards) else DATA, batch=line.estimator.batch, **wildcards)
    return {
        "episodes": [] if domain.shards else episodes,
        "fit": expand(FITS, fit=line.fit_name, **wildcards) if line.behavior.fitted and not domain.shards else [],
        "shards": expand(SHARDS, shard=range(domain.shards), **wildcards),
    }


def shard_counts(wildcards):
    domain, line = study.domain(wildcards), study.line(wildcards)
    shards = range(domain.shards if line.method.plan(domain.gamma).streaming.counts_first else 0)
    return expand(COUNTS, **dict(wildcards, fit=line.fit_name, shard=shards))


def fit_inputs(wildcards):
    line = study.line(wildcards)
    validated = line.behavior.validated and study.domain(wildcards).kind.simulated
    others = ["second"] * (line.fit_on != "same") + ["validation"] * validated
    logged = expand(DISTINCT if merged(wildcards) else DATA, batch="logged", **wildcards)
    return logged + expand(DATA, batch=others, **wildcards)


def of_every_block(pattern, wanted=lambda domain, line: True):
    paths = (
        pattern.format(domain=d.name, settings=d.folder, method=x.name, fit=x.fit_name, sizes=x.sizes_name, seeds=seeds)
        for d in study.domains
        for seeds in d.blocks
        for x in d.lines
        if wanted(d, x)
    )
    return list(dict.fromkeys(paths))


def deleted_estimates(wildcards):
    """Snakemake leaves a deleted intermediate file alone, as it should the episodes. Estimates are results."""
    tables, *estimates = (Path(with_prefix(path)) for path in ["results/estimates.parquet", *of_every_block(ESTIMATES)])
    missing = workflow.is_main_process and tables.exists() and not all(map(Path.exists, estimates))
    return just_changed("missing-estimates") if missing else []


# Params


def simulation(wildcards):
    return study.domain(wildcards).simulation()


def truth_settings(wildcards):
    return study.domain(wildcards).simulation(truth=True)


def fit_settings(wildcards):
    return study.domain(wildcards).fitting(study.line(wildcards))


def count_settings(wildcards):
    return fit_settings(wildcards) | study.domain(wildcards).sharding()


def estimate_settings(wildcards):
    return study.domain(wildcards).estimating(study.line(wildcards))


def whole_config(wildcards):
    return study.config


def drawing_code(wildcards):
    """Figures and pages have no place for a record of their own, so Snakemake compares this."""
    return {name: fingerprint(name) for name in ("reweigh:report", "library:matplotlib", "library:seaborn")}


# Resources and groups


def seed_count(wildcards):
    first, last = map(int, wildcards.get("seeds", "0-0").split("-"))
    return last - first + 1


def training_cost(wildcards):
    return costs.simulating(study.domain(wildcards), costs.TRAINING_EPISODES)


def block_cost(wildcards):
    domain = study.domain(wildcards)
    return costs.simulating(domain, domain.episodes * seed_count(wildcards))


def truth_cost(wildcards):
    domain = study.domain(wildcards)
    return costs.simulating(domain, domain.truth_episodes * domain.settings.target_count())


def method_cost(wildcards):
    return costs.computing(study.domain(wildcards), study.line(wildcards), seed_count(wildcards))


def table_cost(wildcards):
    return costs.reporting(study)


def block(wildcards):
    """On a cluster, one submission takes a block of seeds from its episodes to its estimates.

    A failure discards all of a submission's files, so a user's own estimator or model is submitted alone.
    """
    if wildcards.get("method") and study.line(wildcards).plugged_in:
        return None
    if wildcards.get("fit") and study.line(wildcards).behavior.plugged_in:
        return None
    swept = wildcards.settings.split("/")[:-1] if study.domain(wildcards).swept else []
    return "-".join([wildcards.domain, *swept, wildcards.seeds])
