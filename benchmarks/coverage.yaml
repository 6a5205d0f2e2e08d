# The figures of docs/auto.md:  snakemake --cores 2 --configfile benchmarks/coverage.yaml
seeds: 500
domains:
  gridworld:
    episodes: 1000
    estimators:
      - {estimator: is, behavior: [logged, counts], interval: true}
      - &auto {estimator: auto, hide_logged: true}
      - &baselines {estimator: [mean_return, on_policy]}
      - {estimator: wdr, behavior: counts, value_model: paper}
  singlepath:
    episodes: 1000
    estimators: [*auto, *baselines, {estimator: is, behavior: counts, history: 2}]
  lds:
    episodes: 1000
    estimators: [*auto, *baselines, {estimator: wis, behavior: gaussian, degree: 2}]
  icu_sepsis: &small
    episodes: 1000
    estimators: [*auto, *baselines, &ris {estimator: [is, wis], behavior: counts}]
  aliased: *small
  habits: *small
  hidden_context:
    episodes: 1000
    estimators: [auto, *baselines, *ris]
