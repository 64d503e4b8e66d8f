import { convert } from 'podless';
import { convertTo } from 'podless/testing';
import { expect, test } from 'vitest';

test('convertTo names what a round trip loses', async () => {
  const [v1, v2] = ['v1', 'v2'].map((version) => ({ apiVersion: `example.com/${version}`, kind: 'Widget' }));
  const lossy = convert(v1, v2, {
    up: ({ spec }) => ({ spec: { count: spec.size } }),
    down: ({ spec }) => ({ spec: { size: spec.count } }),
  });
  const widget = { ...v1, metadata: { name: 'w' }, spec: { size: 2, colour: 'red' } };
  await expect(convertTo(lossy, widget, v2)).rejects.toThrow('and back changes /spec/colour');
  expect(await convertTo(lossy, widget, v2, { roundTrip: false })).toEqual({ ...widget, ...v2, spec: { count: 2 } });
});
