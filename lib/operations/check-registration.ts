import {
  type AdmissionRoute,
  admissionRoutes,
  type Configuration,
  probe,
  readRegistration,
} from '../admission/registration/index.ts';
import { convertedCrdNames, crdsUsingConverter } from '../conversion/registration.ts';
import { messageOf } from '../core/errors.ts';
import { tokenPrefix } from '../core/redact.ts';
import { hooksOfType } from '../hooks/index.ts';
import { modeOf } from '../hooks/match-rules.ts';
import { commandFor, type Finding, ok, type Patient, problem, warning } from './finding.ts';
import { registeredHooks } from './pause.ts';

interface ClientConfig {
  url?: string;
  caBundle?: string;
}

const afterToken = new RegExp(`(?<=/${tokenPrefix}[\\w-]+)/.*`);
const awaitReconcile = 'serverless deploy; if it is deployed, see the last run of reconcile';

/** Why each URL that does not answer from this machine does not. */
async function silencesOf(configs: ClientConfig[]): Promise<string[]> {
  const routes = new Map(configs.map(({ url = '', caBundle }) => [url.replace(afterToken, ''), caBundle]));
  const answers = [...routes].map(([url, caBundle]) => probe(url, caBundle).then(() => [], messageOf));
  return (await Promise.all(answers)).flat();
}

async function checkRoute({ run, project }: Patient, route: AdmissionRoute, live?: Configuration): Promise<Finding[]> {
  const wanted = hooksOfType(project?.hooks ?? [], route).filter((hook) => modeOf(hook, run.settings) !== 'off');
  if (!live) return wanted.length > 0 ? [problem(`the ${route} webhooks are not registered`, awaitReconcile)] : [];
  const silences = await silencesOf((live.webhooks ?? []).map(({ clientConfig }) => clientConfig));
  const brake = `${commandFor(run, 'pause --webhooks')} unblocks the cluster; then serverless logs -f ${route}`;
  const findings = silences.map((silence) => problem(silence, brake));
  const absent = wanted.map(({ name }) => name).filter((name) => !registeredHooks(live).includes(name));
  if (absent.length > 0) findings.push(warning(`not registered: ${absent.join(', ')}`, awaitReconcile));
  return findings.length > 0 ? findings : [ok(`${route} is registered, and answers`)];
}

export async function checkWebhooks(patient: Patient): Promise<Finding[]> {
  const live = await readRegistration(patient.run.client, patient.run.settings.name);
  return (await Promise.all(admissionRoutes.map((route) => checkRoute(patient, route, live[route])))).flat();
}

export async function checkConversion({ run, project }: Patient): Promise<Finding[]> {
  const [wanted, hooked] = await Promise.all([
    convertedCrdNames(run.client, project?.hooks ?? []),
    crdsUsingConverter(run),
  ]);
  const pointed = hooked.filter(({ spec }) => spec.conversion?.webhook?.clientConfig?.url);
  const silences = await silencesOf(pointed.map(({ spec }) => spec.conversion?.webhook?.clientConfig ?? {}));
  const findings = [
    ...silences.map((silence) => problem(silence, 'serverless logs -f convert, and deploy a version that worked')),
    ...wanted
      .filter((name) => !pointed.some(({ metadata }) => metadata.name === name))
      .map((name) => problem(`the CRD ${name} is missing, or does not call the converter`, awaitReconcile)),
  ];
  return findings.length > 0 || pointed.length === 0 ? findings : [ok('convert is registered, and answers')];
}
