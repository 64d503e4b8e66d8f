import { deny, validate, warn } from 'podless';
import { Pod } from 'podless/kinds';
import { allContainers, parseImage } from '../lib/pods.ts';

const imagesOf = (pod) => allContainers(pod?.spec).map((container) => container.image);

export const trustedRegistries = validate(Pod, ({ object, values }) =>
  imagesOf(object)
    .filter((image) => !values.registries.some((prefix) => image.startsWith(prefix)))
    .map((image) => deny(`${image} is not from ${values.registries.join(' or ')}`)),
);

export const noLatest = validate(Pod, ({ object }) => {
  for (const image of imagesOf(object)) {
    const { tag, digest } = parseImage(image);
    if (digest) continue;
    if (!tag || tag === 'latest') return deny(`${image} needs a fixed tag`);
  }
});

export const requireDigest = validate(Pod, ({ object, oldObject }) => {
  const before = imagesOf(oldObject);
  const unpinned = imagesOf(object).filter((image) => !before.includes(image) && !/@sha256:[a-f0-9]{64}$/.test(image));
  return unpinned.map((image) => warn(`${image} is not pinned by digest`));
});

const RETIRED = {
  'k8s.gcr.io': 'registry.k8s.io',
  'quay.io/coreos': 'quay.io/prometheus-operator',
};

export const retiredRegistries = validate(Pod, ({ object }) => {
  const found = [];
  for (const image of imagesOf(object)) {
    for (const [old, successor] of Object.entries(RETIRED)) {
      if (image.startsWith(`${old}/`)) found.push(deny(`${old} is retired; use ${successor}`));
    }
  }
  return found;
});

export const pullSecrets = validate(Pod, ({ object: { spec } }) => {
  const isPrivate = spec.containers.some(({ image }) => image.split('/')[0] === 'registry.example');
  return isPrivate && !spec.imagePullSecrets?.length ? deny('a private image needs imagePullSecrets') : undefined;
});
