# For conda users, and for `snakemake --sdm conda`. Then, in the checkout: pip install --no-deps .
name: reweigh
channels:
  - conda-forge
dependencies:
  - python=3.11
  - charset-normalizer>=3.3
  - gymnasium>=1.0
  - jinja2>=3.1
  - lightgbm>=4.6
  - matplotlib-base>=3.8.4
  - numpy>=2.4.5
  - openpyxl>=3.1
  - pandas>=2.3.3
  - psutil>=5.9.4
  - pyarrow>=18
  - pydantic>=2.11
  - python-calamine>=0.3
  - python-duckdb>=1.4.4
  - pyyaml>=6.0.3
  - rich>=13.8
  - scikit-learn>=1.6
  - scipy>=1.15
  - seaborn-base>=0.13
  - pip
  - pip:
      - icu-sepsis==2.0.1
      - pybullet==3.2.7
      - pybullet-envs-gymnasium==0.6.0
      - pyreadstat==1.3.9
      - snakemake[reports]==9.27.2
      - snakemake-executor-plugin-slurm==2.8.0
