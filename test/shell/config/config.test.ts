import { describe, expect, test } from 'vitest';
import { crd } from '../../support/objects.ts';
import { executable } from '../support.ts';
import { converting, load, loadOne, namesOf, validating } from './support.ts';

describe('--config', () => {
  test('runs in the hooks folder, with stdin at its end, its libraries at hand, and no run variables', async () => {
    const project = await load({
      'hooks/common/fn.sh': 'a=1',
      'hooks/.private/fn.sh': 'b=2',
      'hooks/sub/a.sh': `#!/bin/bash -e
        cat
        source "$SHELL_OPERATOR_HOOKS_DIR/common/fn.sh"
        source /hooks/.private/fn.sh
        [[ -d sub && -z $BINDING_CONTEXT_PATH ]]
        jq -n "{configVersion: \\"v1\\", onStartup: $a$b}"`,
    });
    expect(project.hooks[0].options.order).toBe(12);
  });

  test.each([
    ['#!/bin/sh\necho broken >&2; exit 3', /^hooks\/a.sh --config exited with status 3:\nbroken$/],
    ['#!/usr/bin/env no-such-language', /ran "no-such-language", which Lambda does not have/],
    ['#!/usr/bin/perl\nprint 1', /ran "perl", which Lambda does not have.*shell.programs/],
    ['#!/bin/bash\n\neval "cat <(ls)"', /^hooks\/a.sh:3: .*process substitution/],
    ["#!/bin/bash\nbash -c 'cat <(ls)'", /^hooks\/a.sh:2: .*process substitution/],
    ['#!/bin/sh\nkubectl get pods', /kubectl: no cluster: --config runs at build time/],
    ["#!/bin/bash\ntimeout 5 bash -c 'cat <(ls)'", /^hooks\/a.sh:2: .*process substitution/],
    ["#!/bin/bash\ntrap 'cat <(ls)' EXIT", /^hooks\/a.sh:2: .*process substitution/],
    ["#!/bin/bash\nbash <<'END'\ncat <(ls)\nEND", /^hooks\/a.sh:2: .*process substitution/],
    ["#!/bin/bash\necho 'cat <(ls)' | bash", /^hooks\/a.sh:2: .*process substitution/],
    ["#!/bin/bash\ncat <<'END' | sed 1p | sh -s a\ncat <(ls)\nEND", /^hooks\/a.sh:2: .*process substitution/],
    ["#!/bin/bash\nbash <<<'cat <(ls)'", /^hooks\/a.sh:2: .*process substitution/],
    ['#!/bin/bash\nfi\ncat <(ls)', /^hooks\/a.sh:3: .*process substitution/],
    ['#!/bin/sh\n', /printed no configuration/],
    ['#!/bin/sh\nyes | head -c 2000000', /printed over 1 MiB/],
  ])('a failure is explained: %j', async (script, message) => {
    await expect(load({ 'hooks/a.sh': script })).rejects.toThrow(message);
  });

  test.each(["kubectl exec web -- bash -c 'cat <(ls)'", "timeout 5 kubectl exec web -- bash -c 'cat <(ls)'"])(
    'a process substitution for a shell that runs elsewhere is accepted: %s',
    async (line) => {
      const script = `#!/bin/bash\nif [[ $1 == --config ]]; then echo '{configVersion: v1, onStartup: 1}'; exit; fi\n${line}`;
      expect((await load({ 'hooks/a.sh': script })).hooks).toHaveLength(1);
    },
  );

  test("a layer's program comes from this machine's PATH, if the settings list it", async () => {
    const files = (programs) => ({
      'podless.yaml': { name: 'test', shell: { programs } },
      'hooks/a.sh': '#!/bin/sh\necho "{configVersion: v1, onStartup: 1}" | xargs',
    });
    expect(namesOf(await load(files(['xargs'])))).toEqual(['a.sh:onStartup']);
    await expect(load(files([]))).rejects.toThrow('ran "xargs"');
    await expect(load(files(['no-such-program']))).rejects.toThrow(
      "need no-such-program, and it is not on this machine's PATH",
    );
  });

  const pods = (more) => ({ kubernetes: [{ kind: 'Pod', ...more }] });
  test.each([
    ['{"onKubernetesEvent": [{"kind": "pod"}]}', /v0 config.*add "configVersion: v1".*rename onKubernetesEvent/s],
    ['configVersion: v1\nonStartup: [', /^hooks\/a.sh --config:\d+:\d+: /],
    [{}, /has no binding/],
    [{ onStartUp: 1 }, /onStartUp.*onStartup/],
    [{ schedule: [] }, /schedule: may not be empty/],
    [{ schedule: [{ crontab: '*/0 * * * *' }] }, /schedule.0.crontab: .*0/],
    [{ schedule: [{ crontab: '* * *' }] }, /five or six fields/],
    [{ schedule: [{ crontab: 'TZ=Mars/Olympus * * * * *' }] }, /Mars\/Olympus/],
    [{ onStartup: 1, settings: { executionMinInterval: 'soon' } }, /"soon" is not a duration/],
    [pods({ jqFilter: '.a |' }), /kubernetes.0.jqFilter: syntax error/],
    [pods({ jqFilter: 'nothing' }), /jqFilter: nothing\/0 is not defined/],
    [pods({ executeHookOnEvent: ['add'] }), /executeHookOnEvent.0: .*Added/],
    [pods({ name: 'pods', includeSnapshotsFrom: ['pod'] }), /no kubernetes binding is named "pod".*pods/],
    [{ kubernetesMutating: [validating({ name: 'short.name' })] }, /three or more parts/],
    [{ kubernetesValidating: [validating(), validating()] }, /a.example.com is already used/],
  ])('refuses %j', async (config, message) => {
    await expect(loadOne(config)).rejects.toThrow(message);
  });

  test('reads YAML 1.1, and each of the settings by itself', async () => {
    const schedule = 'schedule: [{crontab: "@hourly", allowFailure: yes}]';
    const project = await load({
      'hooks/a.sh': executable(`configVersion: v1\nsettings: {executionBurst: 2}\n${schedule}`),
      'hooks/b.sh': executable(`configVersion: v1\nsettings: {executionMinInterval: 0s}\n${schedule}`),
    });
    expect(project.hooks.map(({ allowFailure, queue }) => [allowFailure, queue])).toEqual(
      Array(2).fill([true, 'main']),
    );
  });

  test('knows a kind by its plural or short name, in any case', async () => {
    const thing = crd('Thing', { versions: ['v1beta1', 'v1', 'v2alpha1'] });
    thing.spec.names.shortNames = ['th'];
    const kubernetes = ['deploy', 'CONFIGMAPS', 'TH'].map((kind) => ({ kind }));
    const { hooks } = await loadOne({ kubernetes }, { 'crds/thing.yaml': thing });
    expect(hooks.map(({ name, kind }) => `${name} ${kind.apiVersion} ${kind.kind}`)).toEqual([
      'a.sh:kubernetes apps/v1 Deployment',
      'a.sh:kubernetes:2 v1 ConfigMap',
      'a.sh:kubernetes:3 example.com/v1 Thing',
    ]);
  });

  test('the last of two hooks for one conversion step wins', async () => {
    const hook = executable({ kubernetesCustomResourceConversion: [converting()] });
    const project = await load({ 'hooks/a.sh': hook, 'hooks/b.sh': hook });
    expect(namesOf(project)).toEqual(['b.sh:up']);
    expect(project.warnings).toEqual([expect.stringMatching(/^hooks\/a.sh: up never converts/)]);
  });
});
