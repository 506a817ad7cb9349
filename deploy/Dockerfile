# The image of trackers and workers. From the top of the repository:
#
#     docker build --file deploy/Dockerfile --tag howdah .

FROM node:22-bookworm-slim AS package
WORKDIR /source
COPY . .
RUN npm ci --ignore-scripts && mkdir /package && npm pack --pack-destination /package

FROM node:22-bookworm-slim
# Tini reaps what tasks leave behind. Python is here because so many streaming jobs are written in it.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates python3 tini \
 && rm -rf /var/lib/apt/lists/*
RUN --mount=from=package,source=/package,target=/package \
    npm install --global --ignore-scripts /package/howdah-*.tgz && npm cache clean --force
USER 1000:1000
WORKDIR /home/node
EXPOSE 8470
ENTRYPOINT ["tini", "--"]
CMD ["howdah", "--help"]
