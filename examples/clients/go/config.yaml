generatorName: go
inputSpec: ../../../openapi/openapi.json
outputDir: variate_client
additionalProperties:
  packageName: variate
  # The client is a package of this folder's module.
  withGoMod: false
globalProperties:
  apiTests: false
