# Any glibc image with Python 3.11 or newer, and its venv module, will do.
ARG BASE=python:3.12-slim

FROM ${BASE} AS build
ENV PATH=/opt/followspot/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source

# The dependencies come first, so that a change to the code does not fetch them again.
COPY pyproject.toml requirements.lock ./
RUN python3 -m venv /opt/followspot \
    && python -c "import tomllib; p = tomllib.load(open('pyproject.toml', 'rb'))['project']; \
print(*p['dependencies'], *p['optional-dependencies']['learned'], sep='\n')" > needed.txt \
    && pip install -c requirements.lock -r needed.txt

COPY . .
RUN pip install --no-deps . \
    && NUMBA_CACHE_DIR=/opt/kernels python docker/compile_kernels.py \
    && chmod -R a+rX /opt/kernels

FROM ${BASE}
COPY --from=build /opt /opt
COPY docker/entrypoint.sh /opt/entrypoint.sh
ENV PATH=/opt/followspot/bin:$PATH \
    HOME=/tmp \
    NUMBA_CACHE_DIR=/tmp/kernels \
    PYTHONUNBUFFERED=1 \
    FOLLOWSPOT_HOST=0.0.0.0 \
    FOLLOWSPOT_PORT=8000
USER 10001:10001
EXPOSE 8000
HEALTHCHECK --interval=5s --timeout=4s --start-period=120s \
    CMD python -c "import http.client as h, os, sys; \
c = h.HTTPConnection('127.0.0.1', int(os.environ['FOLLOWSPOT_PORT'])); \
c.request('GET', '/readyz'); sys.exit(c.getresponse().status != 200)"
ENTRYPOINT ["sh", "/opt/entrypoint.sh"]
CMD ["serve"]
