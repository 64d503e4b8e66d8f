import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchFolder } from '../support/project.ts';

/** The text of an executable that prints `config`, and otherwise runs `body`. */
export const executable = (config, body = '') => `#!/usr/bin/env bash
if [[ $1 == --config ]]; then
  cat <<'CONFIG'
${typeof config === 'string' ? config : JSON.stringify({ configVersion: 'v1', ...config })}
CONFIG
  exit
fi
${body}
`;

/** Records the binding contexts that hooks are given, in a scratch folder. */
export function contextRecorder() {
  const folder = scratchFolder();
  const linesOf = (file) => (existsSync(file) ? readFileSync(file, 'utf8').split('\n').slice(0, -1) : []);
  return {
    folder,
    /** A line of shell that records the context under `name`. */
    record: (name) => `jq -c '.[]' "$BINDING_CONTEXT_PATH" >>${join(folder, name)}`,
    contexts: (name) => linesOf(join(folder, name)).map((line) => JSON.parse(line)),
  };
}

export const rule = (resource, operations = ['CREATE'], group = '') => ({
  apiGroups: [group],
  apiVersions: ['*'],
  resources: [resource],
  operations,
});

/** A zombie process counts as dead. */
export function isAlive(pid) {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}

export const recordsOf = ({ lines }) => lines.filter((line) => line.startsWith('{')).map((line) => JSON.parse(line));
