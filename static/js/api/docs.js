/** Shows the OpenAPI schema with Swagger UI, which comes from an installed package. */
import { csrfToken } from "../shared/api.js";

const element = document.getElementById("api-docs");

document.documentElement.classList.toggle("dark-mode", matchMedia("(prefers-color-scheme: dark)").matches);

window.SwaggerUIBundle({
  domNode: element,
  url: element.dataset.schema,
  validatorUrl: null, // the default sends the schema's address to swagger.io
  deepLinking: true,
  defaultModelsExpandDepth: 0,
  requestInterceptor: (request) => ({ ...request, headers: { ...request.headers, "X-CSRFToken": csrfToken() } }),
});
