import { convert, defineKind } from 'podless';
import { convertTo } from 'podless/testing';
import { expect, test } from 'vitest';
import * as z from 'zod';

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

const [v1, v2] = ['v1', 'v2'].map((version) => ({ apiVersion: `example.com/${version}`, kind: 'Widget' }));
const widget = { ...v1, metadata: { name: 'w' }, spec: { image: 'app:1' }, status: { ready: 1 } };

test('a step that leaves the status out keeps it, and one that names it decides', async () => {
  const convertWith = (up) => convertTo(convert(v1, v2, { up }), widget, v2, { roundTrip: false });
  expect((await convertWith(({ spec }) => ({ spec }))).status).toEqual({ ready: 1 });
  expect((await convertWith(({ spec }) => ({ spec, status: undefined }))).status).toBeUndefined();
  expect((await convertWith(({ spec, status }) => ({ spec, status: { up: status?.ready } }))).status).toEqual({
    up: 1,
  });
});

test('convertTo tries the partial objects of a server-side apply', async () => {
  const withUp = (up) => convert(v1, v2, { up, down: ({ spec }) => ({ spec: { image: spec.parts?.join(':') } }) });
  const strict = withUp(({ spec }) => ({ spec: { parts: spec.image.split(':') } }));
  await expect(convertTo(strict, widget, v2)).rejects.toThrow('for an object without spec.image');
  for (const [converter, options] of [
    [strict, { partial: false }],
    [withUp(({ spec }) => ({ spec: { parts: spec.image?.split(':') } })), {}],
  ]) {
    expect((await convertTo(converter, widget, v2, options)).spec).toEqual({ parts: ['app', '1'] });
  }
});

test('a converter that fails on an object with other fields than spec is never passed over', async () => {
  const broken = convert(v1, v2, { up: ({ spec }) => ({ spec: { size: spec.a.b } }) });
  await expect(convertTo(broken, { ...v1, metadata: { name: 'w' }, data: 1 }, v2)).rejects.toThrow('Cannot read');
});

test('a converter of a defined kind may read a required object or list that a partial object lacks', async () => {
  const kindAt = (kind, spec) => defineKind({ ...kind, schema: z.object({ spec: z.object(spec) }) });
  const nested = kindAt(v2, { quota: z.object({ gb: z.int() }), zones: z.array(z.string()) });
  const converter = convert(kindAt(v1, { size: z.int(), zones: z.array(z.string()) }), nested, {
    up: ({ spec }) => ({ spec: { quota: { gb: spec.size }, zones: spec.zones.map((zone) => zone.toUpperCase()) } }),
    down: ({ spec }) => ({ spec: { size: spec.quota.gb, zones: spec.zones.map((zone) => zone.toLowerCase()) } }),
  });
  const { spec } = await convertTo(converter, { ...v1, metadata: { name: 'w' }, spec: { size: 2, zones: ['a'] } }, v2);
  expect(spec).toEqual({ quota: { gb: 2 }, zones: ['A'] });
});
