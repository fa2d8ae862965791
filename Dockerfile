FROM python:3.12-slim AS build
RUN python -m venv /opt/herdcast
COPY . /source
RUN /opt/herdcast/bin/pip install --no-cache-dir /source

FROM python:3.12-slim
COPY --from=build /opt/herdcast /opt/herdcast
RUN useradd --uid 10001 --create-home herdcast && install -d -o herdcast -g herdcast -m 700 /data
USER 10001
# Compiled code suits one kind of processor, so it is made at the first start and kept in the volume.
ENV PATH=/opt/herdcast/bin:$PATH \
    HERDCAST_HOST=0.0.0.0 \
    HERDCAST_PORT=8000 \
    HERDCAST_DATA_DIR=/data \
    NUMBA_CACHE_DIR=/data/kernels
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=30s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import os, urllib.request as r; r.urlopen(f'http://127.0.0.1:{os.environ[\"HERDCAST_PORT\"]}/health')"]
ENTRYPOINT ["herdcast"]
CMD ["serve"]
