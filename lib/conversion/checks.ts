import { InputError } from '../core/errors.ts';
import { type ConverterInfo, convertersOf, crdNameOf, shortestPath, stepsOf } from '../hooks/conversion-paths.ts';
import type { SourcedCrd } from '../kube/crd-files.ts';
import { placeOf } from '../kube/object-files.ts';

function refuseDuplicateSteps(converters: ConverterInfo[]): void {
  const byStep = Map.groupBy(
    stepsOf(converters),
    ({ hook, from, to }) => `${crdNameOf(hook.from)} from ${from} to ${to}`,
  );
  for (const [step, [first, second]] of byStep) {
    if (!first || !second) continue;
    const { file, name } = second.hook;
    throw new InputError(`${file}: ${name} converts ${step}, as ${first.hook.name} in ${first.hook.file} already does`);
  }
}

function checkCoverage(converters: ConverterInfo[], crd: SourcedCrd): string[] {
  const { group, names, versions } = crd.object.spec;
  const stored = `${group}/${versions.find(({ storage }) => storage)?.name}`;
  const own = convertersOf(converters, { apiVersion: stored, ...names });
  const steps = stepsOf(own);
  const served =
    own.length > 0 ? versions.filter((version) => version.served).map(({ name }) => `${group}/${name}`) : [];
  const unreachable = served.find((version) => !shortestPath(steps, stored, version));
  if (unreachable) {
    const fault = `${names.kind} serves ${unreachable}, but no chain of converters leads there from the stored ${stored}`;
    throw new InputError(`${own[0]?.file}: ${fault} (${placeOf(crd)})`);
  }
  return served
    .filter((version) => !shortestPath(steps, version, stored))
    .map(
      (version) =>
        `${own[0]?.file}: no way back from ${version} to the stored ${stored}, so writing a ${names.kind} at ${version} will fail`,
    );
}

/** Throws if two converters make the same step, or a served version is unreachable. Returns warnings. */
export function checkConversions(converters: ConverterInfo[], crds: SourcedCrd[]): string[] {
  refuseDuplicateSteps(converters);
  return crds.flatMap((crd) => checkCoverage(converters, crd));
}
