import * as fc from 'fast-check';
import { compareQuantities, imagesOf, isQuantity, parseImage, parseQuantity } from 'podless/policies';
import { describe, expect, test } from 'vitest';

describe('quantities', () => {
  test.each([
    ['250m', 0.25],
    ['700m', 0.7],
    ['1.1k', 1100],
    ['1.5Gi', 1.5 * 2 ** 30],
    ['.5', 0.5],
    ['5.', 5],
    ['+1E', 1e18],
    ['1E3', 1000],
    ['-12e-3', -0.012],
    ['3u', 3e-6],
    ['0.1n', 1e-9],
    ['-0.1n', -1e-9],
    ['9Ei', 2 ** 63],
    [2, 2],
    [1e21, 1e21],
  ])('%s is %d', (written, amount) => {
    expect(parseQuantity(written)).toBe(amount);
  });

  test.each([
    '',
    '1GB',
    '1K',
    '1ki',
    '1 Gi',
    'Gi',
    '1e',
    '1e1.5',
    '1.2.3',
    '0x10',
    '--1',
    null,
    undefined,
    Number.NaN,
    [[1]],
  ])('%j is refused', (written) => {
    expect(isQuantity(written)).toBe(false);
    expect(() => compareQuantities(written, 1)).toThrow('expected a quantity such as 500m or 2Gi');
  });

  test.each([
    ['1G', '1Gi', -1],
    ['1024Mi', '1Gi', 0],
    ['0.1', '100m', 0],
    ['9007199254740993', '8Pi', 1],
    ['8Ei', '9Ei', 0],
    ['10E', '9Ei', 1],
    ['-1', '1n', -1],
    ['1e999', '1e998', 1],
  ])('%s against %s is %d', (a, b, order) => {
    expect([compareQuantities(a, b), compareQuantities(b, a)]).toEqual([order, 0 - order]);
  });
});

describe('images', () => {
  const digest = `sha256:${'ab'.repeat(32)}`;

  test.each([
    ['nginx', 'docker.io', 'library/nginx', 'latest'],
    ['nginx:1.27', 'docker.io', 'library/nginx', '1.27'],
    ['docker.io/nginx', 'docker.io', 'library/nginx', 'latest'],
    ['index.docker.io/nginx:V1', 'docker.io', 'library/nginx', 'V1'],
    ['acme/web', 'docker.io', 'acme/web', 'latest'],
    ['my_org/a.b', 'docker.io', 'my_org/a.b', 'latest'],
    ['ghcr.io', 'docker.io', 'library/ghcr.io', 'latest'],
    ['localhost:5000', 'docker.io', 'library/localhost', '5000'],
    ['localhost/web', 'localhost', 'web', 'latest'],
    ['localhost2/web', 'docker.io', 'localhost2/web', 'latest'],
    ['registry:5000/web', 'registry:5000', 'web', 'latest'],
    ['Registry/web', 'registry', 'web', 'latest'],
    ['GHCR.io/acme/team/web:2', 'ghcr.io', 'acme/team/web', '2'],
    ['[fd00::1]:5000/web:2', '[fd00::1]:5000', 'web', '2'],
    ['docker.io.example/web', 'docker.io.example', 'web', 'latest'],
    [`registry:5000/web@${digest}`, 'registry:5000', 'web', undefined, digest],
    [`web:latest@${digest}`, 'docker.io', 'library/web', 'latest', digest],
  ])('%s', (image, registry, repository, tag, pinned = undefined) => {
    expect(parseImage(image)).toEqual({ registry, repository, tag, digest: pinned });
  });

  test.each(
    [
      ...[undefined, '', ' nginx', 'nginx\n', 'Nginx', 'nginx:', 'nginx:-1', 'nginx:a:b', `nginx:${'a'.repeat(129)}`],
      ...[
        'https://ghcr.io/a',
        'ghcr.io//a',
        'ghcr.io/a/',
        'ghcr.io/acme/../evil',
        'ghcr.io@evil.example/a',
        'ghcr.io/é',
      ],
      ...[
        'a@sha256:abc',
        `a@${digest.toUpperCase()}`,
        `a@${digest}@${digest}`,
        'ab'.repeat(32),
        `${'a-'.repeat(50_000)}!`,
      ],
    ].map((image, index) => [index, image]),
  )('invalid reference %d', (_, image) => {
    expect(parseImage(image)).toBeUndefined();
  });

  test('the parts that a reference is made of come back', () => {
    const parts = fc.record({
      registry: fc.constantFrom('ghcr.io', 'localhost', 'a:1', '10.0.0.1:5000', '[::1]'),
      repository: fc.stringMatching(/^[a-c0-9]{1,3}((\/|\.|_|__|--)[a-c0-9]{1,3}){0,4}$/),
      tag: fc.stringMatching(/^\w[\w.-]{0,8}$/),
      digest: fc.constantFrom(undefined, digest),
    });
    return fc.assert(
      fc.property(parts, (each) => {
        const image = `${each.registry}/${each.repository}:${each.tag}${each.digest ? `@${digest}` : ''}`;
        expect(parseImage(image)).toEqual({ ...each });
      }),
    );
  });

  test('a Pod pulls images for its three kinds of container, and for image volumes', () => {
    const [one, volumes] = [[{ name: 'a', image: 'a' }], [{ name: 'b' }, { name: 'c', image: { reference: 'c' } }]];
    const found = imagesOf({ spec: { containers: one, initContainers: one, ephemeralContainers: one, volumes } });
    expect(found.map(({ field, image }) => `${field}=${image}`)).toEqual([
      'spec.initContainers[0].image=a',
      'spec.containers[0].image=a',
      'spec.ephemeralContainers[0].image=a',
      'spec.volumes[1].image.reference=c',
    ]);
  });
});
