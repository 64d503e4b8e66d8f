// Checked by the type checker, never run: writes are typed by their kind.
import { conditionsSchema, defineKind, referenced, setCondition, watch } from 'podless';
import { ConfigMap, Deployment, Secret } from 'podless/kinds';
import * as z from 'zod';

const Site = defineKind({
  apiVersion: 'example.com/v1',
  kind: 'Site',
  schema: z.object({
    spec: z.object({ secret: z.string() }),
    status: z.object({ conditions: conditionsSchema() }).optional(),
  }),
});

const secrets = referenced(Secret, async ({ object, kube }) => {
  // @ts-expect-error a Secret has no spec
  object.spec;
  return (await kube.list(Site)).map(({ metadata }) => metadata);
});

export const site = watch(Site, { references: [secrets] }, async ({ object, kube }) => {
  const metadata = { name: 'web', namespace: object.metadata.namespace };
  const applied = await kube.apply({ ...Deployment, metadata, spec: { replicas: 3 } });
  const uid: string = applied.metadata.uid;
  const ready: number | undefined = applied.status?.readyReplicas;
  // @ts-expect-error a misspelt field
  await kube.apply({ ...Deployment, metadata, spec: { replicaz: 3 } });
  // @ts-expect-error replicas is a number
  await kube.apply({ ...Deployment, metadata, spec: { replicas: 'three' } });
  // @ts-expect-error a ConfigMap has no spec
  await kube.create({ ...ConfigMap, metadata: { generateName: 'a-' }, spec: {} });
  await kube.apply(applied);
  await kube.apply({ apiVersion: 'example.com/v1', kind: 'Any', metadata, spec: { uid, ready } });
  const conditions = setCondition(object, { type: 'Ready', status: 'True', reason: 'Up' });
  await kube.patchStatus(Site, object.metadata, { conditions });
});
