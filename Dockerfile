# The bundle is plain JavaScript, so it is built once whatever the target platform.
# Only BuildKit sets BUILDPLATFORM. Docker's classic builder reads "linux" as its own platform.
FROM --platform=${BUILDPLATFORM:-linux} node:24-alpine AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN node scripts/build.js

FROM node:24-alpine
WORKDIR /app
COPY --from=build /src/package.json /src/LICENSE ./
COPY --from=build /src/dist/main.js /src/dist/THIRD-PARTY-LICENSES.txt ./dist/
COPY --from=build /src/dist/chunks ./dist/chunks
# The user is a number, so that the kubelet can tell that it is not root.
USER 65532:65532
EXPOSE 10081 9090 9091
# Under a 512 MiB limit, Node collects new objects after every 1 MiB, which is too soon for a review to have ended.
ENTRYPOINT ["node", "--max-semi-space-size=8", "/app/dist/main.js"]
CMD ["serve"]
