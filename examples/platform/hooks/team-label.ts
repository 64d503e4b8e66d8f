import { mutate } from 'podless';
import { Namespace, Pod } from 'podless/kinds';

/**
 * A Pod takes its namespace's team, so that costs and alerts can be routed by label. The read means that every Pod needs
 * the function, and a missing label is no reason to stop Pods in an outage, hence Ignore.
 */
export const teamLabel = mutate(
  Pod,
  { operations: ['CREATE'], reads: [Namespace], failurePolicy: 'Ignore' },
  async ({ object, namespace, kube }) => {
    const team = (await kube.get(Namespace, { name: namespace }))?.metadata.labels?.team;
    if (team) object.metadata.labels = { ...object.metadata.labels, team };
  },
);
