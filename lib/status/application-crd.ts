import type { CustomResourceDefinition } from '../kube/kinds.ts';

type Schema = NonNullable<
  NonNullable<CustomResourceDefinition['spec']['versions'][number]['schema']>['openAPIV3Schema']
>;

const text: Schema = { type: 'string' };
const time: Schema = { type: 'string', format: 'date-time' };
const texts = (...names: string[]): Record<string, Schema> => Object.fromEntries(names.map((name) => [name, text]));
const listOf = (items: Schema): Schema => ({ type: 'array', items });
const record = (properties: Record<string, Schema>, ...required: string[]): Schema => ({
  type: 'object',
  properties,
  ...(required.length > 0 && { required }),
});
const described = (description: string, schema: Schema): Schema => ({ ...schema, description });

const contacts = listOf(record(texts('name', 'email', 'url')));
const reference = texts('apiVersion', 'kind', 'namespace', 'name', 'uid', 'resourceVersion', 'fieldPath');

const descriptor = record({
  ...texts('type', 'version', 'description', 'notes'),
  icons: listOf(record(texts('src', 'size', 'type'), 'src')),
  keywords: listOf(text),
  links: listOf(record(texts('description', 'url'))),
  maintainers: contacts,
  owners: contacts,
});

const valueSource = record({
  type: text,
  configMapKeyRef: record({ ...reference, key: text }),
  secretKeyRef: record({ ...reference, key: text }),
  ingressRef: record({ ...reference, ...texts('host', 'path', 'protocol') }),
  serviceRef: record({ ...reference, ...texts('path', 'protocol'), port: { type: 'integer', format: 'int32' } }),
});

const selector = record({
  matchLabels: { type: 'object', additionalProperties: text },
  matchExpressions: listOf(record({ ...texts('key', 'operator'), values: listOf(text) }, 'key', 'operator')),
});

const spec = record({
  componentKinds: described(
    'The kinds that components can have. The core group is written "", core or v1, or left out.',
    listOf(record(texts('group', 'kind'), 'kind')),
  ),
  selector: described('The labels of the components. An absent or empty selector matches nothing.', selector),
  descriptor: described('What the Application is, for people and catalogues.', descriptor),
  info: described(
    'Facts to show to its users.',
    listOf(record({ ...texts('name', 'type', 'value'), valueFrom: valueSource })),
  ),
  addOwnerRef: described('For other controllers; podless sets no owner references.', { type: 'boolean' }),
  assemblyPhase: described('For installers; podless does not read it.', text),
});

const status = record({
  observedGeneration: { type: 'integer', format: 'int64' },
  componentsReady: described('Healthy components out of all, such as 2/3.', text),
  components: described(
    'The components, worst first.',
    listOf(record(texts('group', 'kind', 'name', 'link', 'status'))),
  ),
  conditions: listOf(
    record(
      { ...texts('type', 'status', 'reason', 'message'), lastTransitionTime: time, lastUpdateTime: time },
      'type',
      'status',
    ),
  ),
});

/** Accepts every object that the CRD of Kubernetes SIG Apps does, and keeps all of its fields. */
export const applicationCrd: CustomResourceDefinition = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: {
    name: 'applications.app.k8s.io',
    // The API server accepts a group under k8s.io only with a link to its API review.
    annotations: { 'api-approved.kubernetes.io': 'https://github.com/kubernetes-sigs/application/pull/2' },
  },
  spec: {
    group: 'app.k8s.io',
    scope: 'Namespaced',
    names: {
      kind: 'Application',
      listKind: 'ApplicationList',
      plural: 'applications',
      singular: 'application',
      shortNames: ['app'],
      categories: ['all'],
    },
    versions: [
      {
        name: 'v1beta1',
        served: true,
        storage: true,
        subresources: { status: {} },
        additionalPrinterColumns: [
          { name: 'Status', type: 'string', jsonPath: '.metadata.annotations.kappnav\\.status\\.value' },
          { name: 'Ready', type: 'string', jsonPath: '.status.componentsReady' },
          { name: 'Version', type: 'string', jsonPath: '.spec.descriptor.version' },
          { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
          { name: 'Reason', type: 'string', priority: 1, jsonPath: '.status.conditions[?(@.type=="Ready")].message' },
        ],
        schema: {
          openAPIV3Schema: described(
            'A group of objects, chosen by kind and label, that has one status.',
            record({ ...texts('apiVersion', 'kind'), metadata: { type: 'object' }, spec, status }),
          ),
        },
      },
    ],
  },
};
