import { printJson } from '../../lib/core/json.ts';
import { routeToken } from '../../lib/core/route-token.ts';
import { groupOf, pluralOf, versionOf } from '../../lib/kube/objects.ts';

export function admissionReview(object, request = {}) {
  const type = { group: groupOf(object.apiVersion), version: versionOf(object.apiVersion) };
  return {
    apiVersion: 'admission.k8s.io/v1',
    kind: 'AdmissionReview',
    request: {
      uid: 'u-1',
      kind: { ...type, kind: object.kind },
      resource: { ...type, resource: pluralOf(object) },
      name: object.metadata.name,
      namespace: object.metadata.namespace,
      operation: 'CREATE',
      userInfo: { username: 'dev' },
      object,
      oldObject: null,
      ...request,
    },
  };
}

export const routePath = (secret, route, rest = '', cluster = 'default') =>
  `/${route}/${cluster}/${routeToken(secret, route, cluster, route === 'page' || !rest ? undefined : rest)}${rest && `/${rest}`}`;

/** What API Gateway would hand to a function. */
export const httpEvent = (rawPath, body, more = {}) => ({
  version: '2.0',
  rawPath,
  queryStringParameters: { timeout: '10s' },
  requestContext: { http: { method: 'POST' } },
  body: typeof body === 'string' ? body : printJson(body),
  isBase64Encoded: false,
  ...more,
});
