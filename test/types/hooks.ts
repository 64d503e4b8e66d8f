// Checked by the type checker, never run: types flow from the kind to the hook's arguments.
import { convert, deny, mutate, validate, watch } from 'podless';
import { ConfigMap, Deployment, Namespace, NetworkPolicy, Pod, StatefulSet } from 'podless/kinds';

export const typed = validate(Pod, ({ object, oldObject }) => {
  const image: string | undefined = object.spec?.containers[0]?.image;
  const created: string | undefined = oldObject?.status?.startTime;
  // @ts-expect-error a Pod has no replicas
  object.spec?.replicas;
  return [Boolean(image && created) && deny(object.metadata.name)];
});

export const onTheWire = validate(NetworkPolicy, ({ object }) =>
  object.spec?.ingress?.[0]?.from ? undefined : deny('open'),
);

export const several = validate([Deployment, StatefulSet], ({ object }) =>
  object.spec?.replicas ? undefined : deny('none'),
);

// @ts-expect-error a bare boolean is no verdict
export const wrongVerdict = validate(Pod, () => false);

// @ts-expect-error not an option
export const wrongOption = validate(Pod, { operation: 'CREATE' }, () => {});

export const unnamed = mutate(Pod, { reads: [Namespace] }, async ({ object, namespace, kube }) => {
  // @ts-expect-error with generateName there is no name yet
  object.metadata.name.length;
  const team = (await kube.get(Namespace, { name: namespace }))?.metadata.labels?.team;
  if (team) object.metadata.labels = { ...object.metadata.labels, team };
});

export const untypedMutator = mutate({ apiVersion: 'example.com/v1', kind: 'Widget' }, ({ object }) => {
  object.spec.size ??= 1;
  object.metadata.labels = {};
});

export const untyped = convert(
  { apiVersion: 'example.com/v1', kind: 'Widget' },
  { apiVersion: 'example.com/v2', kind: 'Widget' },
  { up: (w) => ({ ...w, spec: { count: w.spec.size } }), down: (w) => ({ ...w, spec: { size: w.spec.count } }) },
);

export const greet = watch(Namespace, { writes: [ConfigMap] }, async ({ type, object, kube }) => {
  const metadata = { name: 'hello', namespace: object.metadata.name };
  if (type !== 'Deleted') await kube.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { a: 'b' } });
  await kube.patch(ConfigMap, metadata, { data: { a: null } });
  // @ts-expect-error replicas is a number
  await kube.patchStatus(Deployment, metadata, { replicas: 'two' });
});

export const noShell = validate(Pod, { subresources: ['exec'] }, ({ object }) => {
  // @ts-expect-error an exec carries its options, not the Pod
  object.spec;
  return object.command.includes('sh') ? deny('no shell') : undefined;
});

export const fewReplicas = validate(Deployment, { subresources: ['', 'scale'] }, ({ object }) => {
  // @ts-expect-error a Scale has no template
  object.spec?.template;
  return (object.spec?.replicas ?? 1) > 3 ? deny('too many') : undefined;
});

export const stillAPod = validate(Pod, { subresources: ['status'] }, ({ object }) =>
  object.status?.podIP ? undefined : deny('no address'),
);
