# Build from the repository's root: docker build --file deploy/Dockerfile --tag streamlearn:0.3.0 .
FROM python:3.11.14-slim-bookworm

COPY pyproject.toml README.md /source/
COPY streamlearn /source/streamlearn
RUN python -m venv /opt/streamlearn \
    && /opt/streamlearn/bin/pip install --no-cache-dir /source \
    && install -d -o 10001 -g 10001 /state /scratch

# Only /state and /scratch are written to. numba will not even read a cache that it cannot write,
# so that lives in /state.
ENV PATH=/opt/streamlearn/bin:$PATH \
    STREAMLEARN_STATE_DIR=/state/worker \
    STREAMLEARN_METRICS_HOST=0.0.0.0 \
    NUMBA_CACHE_DIR=/state/numba \
    TMPDIR=/scratch \
    HOME=/scratch

# Added experts and shadows are imported from the working folder.
WORKDIR /models
USER 10001:10001

# Docker fills a new volume from the image, so even the first start finds the kernels compiled.
RUN python -c "from streamlearn.filter import compile_kernels; compile_kernels()" \
    && python -c "from streamlearn.models.named import compile_learners; compile_learners()"
VOLUME ["/state", "/scratch"]

EXPOSE 9464
ENTRYPOINT ["streamlearn"]
CMD ["run"]
