/** A service's podless functions and clusters, checked against each other. */
import { InputError } from '../../core/errors.ts';
import { isRecord } from '../../core/json.ts';
import { type FunctionName, functionNames, type ScheduledFunction, scheduledFunctions } from '../../core/names.ts';
import { suggestion } from '../../core/schema-check.ts';
import type { Settings } from '../../core/settings/index.ts';
import { clustersOfStage } from '../../core/settings/load.ts';
import type { Hook } from '../../hooks/index.ts';
import { hooksOfFunction, isIdle } from '../../project/function-hooks.ts';
import { loadProject, type Project } from '../../project/load.ts';
import { type FunctionDefinition, handlerPrefix, type Service } from './protocol.ts';
import { checkRegion } from './region.ts';

export interface StackFunction {
  name: FunctionName;
  /** Its key in serverless.yml. */
  key: string;
  logicalId: string;
  definition: FunctionDefinition;
  hooks: Hook[];
}

export interface Stack {
  service: Service;
  project: Project;
  clusters: Settings[];
  functions: StackFunction[];
  /**
   * Scheduled functions with no hooks, which would run for nothing. A webhook function with none is kept, at no
   * cost, because clusters go on calling it until the next run of reconcile.
   */
  leftOut: StackFunction[];
  warnings: string[];
}

export const isScheduled = (name: FunctionName): name is ScheduledFunction =>
  scheduledFunctions.includes(name as ScheduledFunction);

/** The Lambda name of `events`, which is deployed whenever `wake` is. */
export const eventsFunctionOf = ({ functions }: Stack): string =>
  functions.find(({ name }) => name === 'events')?.definition.name ?? '';

const functionError = (key: string, message: string): InputError =>
  new InputError(`serverless.yml: functions.${key}: ${message}`);

function routeOf(event: unknown): string {
  const route = isRecord(event) ? event.httpApi : undefined;
  return (isRecord(route) ? `${route.method} ${route.path}` : String(route)).replace(/^\S+/, (method) =>
    method.toUpperCase(),
  );
}

function refuseWrongTrigger({ name, key, definition: { events = [] } }: StackFunction): void {
  if (isScheduled(name)) {
    const schedules = events.flatMap((event) => (isRecord(event) && event.schedule) || []);
    if (schedules.length === 0) throw functionError(key, 'needs a schedule event');
    // Serverless would have Scheduler assume the function's role, and with it the function's permissions in the
    // clusters.
    if (schedules.filter(isRecord).some(({ method, roleArn }) => method === 'scheduler' && !roleArn))
      throw functionError(key, 'with "method: scheduler", give the schedule a roleArn of its own');
    return;
  }
  const route = `${name === 'page' ? 'GET' : 'POST'} /${name}/{proxy+}`;
  if (!events.map(routeOf).includes(route)) throw functionError(key, `needs the event "httpApi: ${route}"`);
}

function functionsOf({ functions }: Service, hooks: Hook[]): StackFunction[] {
  const found = new Map<FunctionName, StackFunction>();
  for (const [key, { definition, logicalId }] of Object.entries(functions)) {
    const given = definition.handler?.slice(handlerPrefix.length) ?? '';
    const name = functionNames.find((known) => known === given);
    if (!name) throw functionError(key, `podless has no function "${given}"${suggestion(given, [...functionNames])}`);
    if (found.has(name)) throw functionError(key, `${found.get(name)?.key} has the same handler`);
    found.set(name, { name, key, logicalId, definition, hooks: hooksOfFunction(name, hooks) });
  }
  return [...found.values()];
}

/** A hook without its function would never run, or worse, be registered with nothing to answer. */
function refuseMissingFunctions(functions: StackFunction[], hooks: Hook[]): void {
  for (const name of ['reconcile', 'validate', 'mutate', 'convert', 'events'] as const) {
    const hook = hooksOfFunction(name, hooks).at(-1);
    if (functions.some((present) => present.name === name) || (name !== 'reconcile' && !hook)) continue;
    const reason = name === 'reconcile' ? 'registers all the others' : `runs ${hook?.name} of ${hook?.file}`;
    throw new InputError(`serverless.yml: add a function with "handler: ${handlerPrefix}${name}", which ${reason}`);
  }
}

function refuseAmbiguousClusters(clusters: Settings[]): void {
  const places = new Map<string, string>();
  for (const { name, eks, kubeconfigPrefix } of clusters.map(({ cluster }) => cluster)) {
    const where = `podless.yaml: clusters.${name}`;
    if (!eks === !kubeconfigPrefix) throw new InputError(`${where}: needs one of eks and kubeconfigPrefix`);
    const place = kubeconfigPrefix ?? [eks?.account, eks?.region, eks?.name].join();
    if (places.has(place)) throw new InputError(`${where}: is the same cluster as ${places.get(place)}, in one stage`);
    places.set(place, name);
  }
}

export async function loadStack(service: Service): Promise<Stack> {
  const project = await loadProject(service.project);
  const clusters = clustersOfStage(project, service.stage);
  const all = functionsOf(service, project.hooks);
  refuseMissingFunctions(all, project.hooks);
  refuseAmbiguousClusters(clusters);
  const warnings = checkRegion(service, clusters);
  const leftOut = all.filter(({ name }) => isIdle(name, project.hooks));
  const functions = all.filter((one) => !leftOut.includes(one));
  functions.forEach(refuseWrongTrigger);
  return { service, project, clusters, functions, leftOut, warnings };
}
