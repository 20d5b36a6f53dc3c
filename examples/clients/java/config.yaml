generatorName: java
inputSpec: ../../../openapi/openapi.json
outputDir: variate_client
# On java.net.http and Jackson. This library needs a class for each list in a union.
library: native
generateAliasAsModel: true
additionalProperties:
  invokerPackage: variate
  apiPackage: variate.api
  modelPackage: variate.model
  openApiNullable: false
  useJakartaEe: true
