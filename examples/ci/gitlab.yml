# Add to .gitlab-ci.yml, and replace HOST and OWNER with the place that holds your copy of rnnspec.
rnnspec:
  image: python:3.11
  script:
    # Install what your code imports, or build your program, here.
    - pip install git+https://HOST/OWNER/rnnspec
    # This checks what [tool.rnnspec] lists in pyproject.toml.
    - rnnspec check --junit rnnspec.xml
  artifacts:
    when: always
    reports:
      junit: rnnspec.xml
