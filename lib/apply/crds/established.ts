import { CustomResourceDefinition } from '../../kube/kinds.ts';
import type { Run } from '../../kube/run.ts';

const timeoutMs = 60_000;
const longestPollMs = 1000;

/** Throws when the API server has refused the CRD's names. */
function isEstablished({ spec, status }: CustomResourceDefinition): boolean {
  const condition = (wanted: string) => status?.conditions?.find(({ type }) => type === wanted);
  const names = condition('NamesAccepted');
  if (names?.status === 'False') throw new Error(`its names were not accepted: ${names.message}`);
  return condition('Established')?.status === 'True' && status?.acceptedNames?.kind === spec.names.kind;
}

/** The CRD once its kind is served, or undefined if the run is out of time first. */
export async function established(
  { client, deadline }: Run,
  written: CustomResourceDefinition,
): Promise<CustomResourceDefinition | undefined> {
  const patience = deadline.within(timeoutMs);
  let crd: CustomResourceDefinition | undefined = written;
  for (let pollMs = 10; !isEstablished(crd); pollMs = Math.min(pollMs * 2, longestPollMs)) {
    if (deadline.passed) return undefined;
    if (patience.passed) throw new Error(`it is not Established after ${timeoutMs / 1000} s`);
    await patience.sleep(pollMs);
    crd = await client.get(CustomResourceDefinition, written.metadata);
    if (!crd) throw new Error('it was deleted before it was Established');
  }
  return crd;
}
