import { randomUUID } from 'node:crypto';
import { messageOf } from '../../core/errors.ts';
import { stateNamespace } from '../../core/names.ts';
import type { Run } from '../../kube/run.ts';
import { canaryPrefix } from '../canary.ts';
import { type AdmissionRoute, type Configuration, canaryName, configurationKinds } from './names.ts';

const webhookName = 'canary.podless.dev';
const label = 'podless.dev/canary';
const timeoutMs = 15_000;

/**
 * Has the API server itself call `url`, through a short-lived webhook that matches only our own dry run. We may reach
 * a URL that the control plane cannot, and registering that would block the cluster. Throws only on proof of that.
 * The API server takes in configurations of one kind in order, so on return the earlier ones are in force too.
 */
export async function callThroughApiServer(
  run: Run,
  route: AdmissionRoute,
  url: string,
  caBundle?: string,
): Promise<void> {
  const { client, settings } = run;
  const { apiVersion, kind } = configurationKinds[route];
  const [name, id] = [canaryName(settings.name), randomUUID()];
  const webhook = {
    name: webhookName,
    clientConfig: { url: `${url}/${canaryPrefix}${id}`, caBundle },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['configmaps'], operations: ['CREATE'] }],
    objectSelector: { matchLabels: { [label]: id } },
    sideEffects: 'None',
    admissionReviewVersions: ['v1'],
  };
  await client.apply<Configuration>({ apiVersion, kind, metadata: { name }, webhooks: [webhook] }, { force: true });
  let answered = false;
  const dryRun = client.with({
    dryRun: true,
    onWarning(warning) {
      answered ||= warning.includes(id);
    },
  });
  const metadata = { name: 'canary', namespace: stateNamespace(settings.name), labels: { [label]: id } };
  const patience = run.deadline.within(timeoutMs);
  try {
    while (!answered && !patience.passed) {
      await patience.sleep(20);
      await dryRun.create({ apiVersion: 'v1', kind: 'ConfigMap', metadata });
    }
  } catch (error) {
    // Any other refusal, such as by the dead webhook that we are about to replace, proves nothing about this URL.
    if (messageOf(error).includes(`"${webhookName}"`))
      throw new Error(`the API server cannot call us: ${messageOf(error)}`);
  } finally {
    await client.delete(configurationKinds[route], { name });
  }
}
