const forbidden = / cannot (\w+) resource "([^"]+)" in API group "([^"]*)"/;

/** The setting that would allow what the API server refused in `message`, if RBAC refused anything. */
export function permissionHint(message: string): string | undefined {
  const [, verb, resource, group] = forbidden.exec(message) ?? [];
  if (!verb) return undefined;
  const rule = `{ apiGroups: ["${group}"], resources: [${resource}], verbs: [${verb}] }`;
  return ['get', 'list', 'watch'].includes(verb)
    ? `to allow it, add ${rule} to shell.reads in podless.yaml`
    : `to allow it, add ${rule} to shell.writes in podless.yaml; a webhook binding also needs "sideEffects: NoneOnDryRun"`;
}
