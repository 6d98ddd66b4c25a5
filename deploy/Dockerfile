# From the repository's root: docker build --file deploy/Dockerfile --tag pastview .
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY client/pastview_client client/pastview_client
COPY console console
COPY memory memory
COPY static static
COPY templates templates
COPY docs/examples/release docs/examples/release
RUN python3 -m venv /opt/pastview && /opt/pastview/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim
# For import-git.
RUN apt-get update && apt-get install --yes --no-install-recommends git && rm -rf /var/lib/apt/lists/*
# Give it the uid of the memories' owner, who must not be root: only then can it tell when another program has a file open.
ARG UID=1000
RUN test "$UID" != 0 && useradd --non-unique --uid "$UID" --home-dir /var/lib/pastview --no-create-home pastview \
    && install --directory --owner pastview --mode 700 /var/lib/pastview /memories
COPY --from=build /opt/pastview /opt/pastview
ENV PATH=/opt/pastview/bin:$PATH \
    PASTVIEW_HOME=/var/lib/pastview \
    PASTVIEW_LOG_FORMAT=json \
    PASTVIEW_LOG_LEVEL=info
USER $UID
VOLUME /var/lib/pastview
EXPOSE 8000
# A first scan of 100,000 files takes minutes.
HEALTHCHECK --interval=15s --timeout=5s --start-period=10m \
    CMD ["python3", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1:8000'); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["pastview"]
CMD ["serve", "/memories", "--host", "0.0.0.0"]
