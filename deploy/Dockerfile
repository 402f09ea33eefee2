# From the root of the checkout: docker build --file deploy/Dockerfile --tag steadyroll:0.2.0 .
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml requirements-dev.txt README.md LICENSE worker.py ./
COPY activities activities
COPY workflows workflows
COPY src src
RUN python -m venv /opt/steadyroll
RUN /opt/steadyroll/bin/pip install --no-cache-dir --constraint requirements-dev.txt .
# Only the sandbox needs the first, and nothing is installed later.
RUN /opt/steadyroll/bin/pip uninstall --yes py-rattler setuptools pip

FROM python:3.11-slim
COPY --from=build /opt/steadyroll /opt/steadyroll
ENV PATH=/opt/steadyroll/bin:$PATH
# A number, so that the kubelet can check runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["steadyroll"]
CMD ["worker"]
