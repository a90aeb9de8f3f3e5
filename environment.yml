# The versions of requirements.txt, from conda-forge. Create it from the project's root folder.
name: learn2weight
channels:
  - conda-forge
dependencies:
  - python=3.11
  - charset-normalizer=3.5.2
  - distributed=2026.8.0
  - filelock=4.2.0
  - hypothesis=6.170.1
  - ipykernel=7.4.0
  - jinja2=3.1.6
  - joblib=1.6.0
  - jupyterlab=4.6.4
  - matplotlib-base=3.11.2
  - mypy=2.3.0
  - nbconvert=7.17.2
  - nbval=0.11.0
  - numpy=2.4.6
  - openpyxl=3.1.5
  - pandas=3.0.6
  - papermill=2.7.0
  - platformdirs=4.13.0
  - pooch=1.9.0
  - psutil=7.2.2
  - pyarrow=25.0.0
  - pydantic=2.14.1
  - pytest=9.1.1
  - pytorch-cpu=2.13.0
  - pyyaml=6.0.3
  - ruff=0.16.9
  - safetensors=0.8.0
  - scikit-learn=1.9.1
  - scipy=1.17.1
  - threadpoolctl=3.7.0
  - tqdm=4.70.1
  - transformers=5.17.0
  - pip
  - pip:
      - -e .
