// Rendering ten charts, against `helm template` on the same charts one after another. It needs PODLESS_DATA.
import assert from 'node:assert/strict';
import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { helmPath } from '../../lib/apply/load/programs.ts';
import { objectsOf } from '../../lib/apply/plan.ts';
import { runProgram } from '../../lib/apply/run-program.ts';
import { loadFrom, writeManifests } from '../apply/load/support.ts';
import { dataFolder } from '../support/project.ts';
import { ms, report, sideBySide, timed } from './measure.ts';

const redis = 'kluctl/helm-integration/.helm-charts/https_charts.bitnami.com/bitnami/redis/17.4.0';

async function measure(): Promise<void> {
  const names = Array.from({ length: 10 }, (_, index) => `cache-${index}`);
  const release = (name) => [`${name}/helm-chart.yaml`, { helmChart: { path: '../../chart', releaseName: name } }];
  const directory = writeManifests(Object.fromEntries(names.map(release)));
  cpSync(join(dataFolder, redis), join(directory, 'chart'), { recursive: true });
  const helm = await helmPath();
  const load = async () => assert(objectsOf((await loadFrom(directory)).plan.items).length > 50);
  const { alone, first, unchanged } = await sideBySide(5, {
    alone: () =>
      timed(async () => {
        for (const name of names) await runProgram(helm, ['template', name, join(directory, 'chart')]);
      }),
    first() {
      rmSync(join(directory, '.podless'), { recursive: true, force: true });
      return timed(load);
    },
    unchanged: () => timed(load),
  });
  const detail = (ours) => `${ms(ours)} against ${ms(alone)}`;
  report('ten charts that generate a password', first / alone, 'x', { atMost: 1.3, detail: detail(first) });
  report('the same, unchanged', unchanged / alone, 'x', { detail: detail(unchanged) });
}

if (dataFolder) await measure();
else console.log('skipped: PODLESS_DATA is not set');
