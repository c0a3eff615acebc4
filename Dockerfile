FROM python:3.11-slim

# Numba's cache is keyed by the processor. Naming one lets the kernels that are compiled here load on any machine
# that has its instructions. x86-64-v3 means AVX2; on ARM or an older x86, build with CPU=generic.
ARG CPU=x86-64-v3
ENV NUMBA_CPU_NAME=$CPU \
    NUMBA_CPU_FEATURES="" \
    NUMBA_CACHE_DIR=/opt/leanfit/kernels \
    LEANFIT_HOME=/opt/leanfit/home \
    PATH=/opt/leanfit/venv/bin:$PATH \
    PIP_NO_CACHE_DIR=1 \
    PIP_DISABLE_PIP_VERSION_CHECK=1

WORKDIR /opt/leanfit
COPY requirements.lock .
RUN python -m venv venv && venv/bin/pip install --no-deps --require-hashes -r requirements.lock

COPY . source
# Numba does not read a cache that it cannot write to.
RUN pip install --no-deps ./source && rm -r source && mkdir -m 1777 kernels home

# nobody
USER 65534:65534
# The models and strategies to compile; all of them if empty.
ARG WARM=""
RUN python -m leanfit_worker.warming $WARM

EXPOSE 8000
ENTRYPOINT ["leanfit"]
CMD ["serve", "--host", "0.0.0.0"]
