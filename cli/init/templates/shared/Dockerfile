# The bundle is plain JavaScript, so it is built once whatever the target platform.
FROM --platform=${BUILDPLATFORM:-linux} node:24-alpine AS build
WORKDIR /project
COPY package.json package-lock.json ./
COPY vendor ./vendor
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN node scripts/build.js

FROM node:24-alpine
WORKDIR /app
COPY --from=build /project/package.json /project/dist/main.js ./
COPY --from=build /project/node_modules/kube-gatehouse/LICENSE /project/node_modules/kube-gatehouse/dist/THIRD-PARTY-LICENSES.txt ./licenses/
# The user is a number, so that the kubelet can tell that it is not root.
USER 65532:65532
ENTRYPOINT ["node", "/app/main.js"]
CMD ["serve"]
