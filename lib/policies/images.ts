/** Image references, read as the kubelet and containerd read them. */
import type { Pod } from '../kinds.ts';
import { locatedContainers } from './containers.ts';

/** The parts of an image reference, with the defaults that a container runtime gives them. */
export interface ImageReference {
  /** In lower case, with its port if it has one. Default: `docker.io`. */
  registry: string;
  /** The path in the registry, such as `acme/web`. For `nginx`, it is `library/nginx`. */
  repository: string;
  /** `latest` if the reference has neither a tag nor a digest. */
  tag?: string;
  /** Such as `sha256:…`. A runtime pulls by the digest, and ignores a tag beside it. */
  digest?: string;
}

const label = '[a-zA-Z0-9]+(?:-+[a-zA-Z0-9]+)*';
const host = `(?:${label}(?:[.]${label})*|\\[[a-fA-F0-9:]+\\])(?::[0-9]+)?`;
const component = '[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*';
const checksum = 'sha256:[a-f0-9]{64}|sha384:[a-f0-9]{96}|sha512:[a-f0-9]{128}';
const grammar = new RegExp(`^(?:${host}/)?${component}(?:/${component})*(?::\\w[\\w.-]{0,127})?(?:@(?:${checksum}))?$`);

/** What comes before the first slash is a registry only if it could not be the name of a user of Docker Hub. */
const startsWithRegistry = /^(?:localhost|[a-z\d_-]*[.:A-Z[][\w.:\]-]*)\//;

/** On Docker Hub, a path of one segment is in `library`. */
const officialImage = /^(?:(?:index\.)?docker\.io\/)?[\w.:-]*$/;

/** A runtime takes this for the ID of an image, and refuses it as a name. */
const imageId = /^[a-f0-9]{64}$/;

/**
 * Undefined if the text is not a valid reference, so that no runtime would pull it.
 *
 * @example
 * parseImage('nginx'); // { registry: 'docker.io', repository: 'library/nginx', tag: 'latest' }
 */
export function parseImage(image = ''): ImageReference | undefined {
  if (!grammar.test(image) || imageId.test(image)) return undefined;
  const [name = '', digest] = image.split('@');
  const [first = ''] = image.split('/');
  const [path = ''] = name.replace(startsWithRegistry, '').split(':');
  const tag = /:[\w.-]+$/.test(name) ? name.split(':').at(-1) : undefined;
  return {
    registry: startsWithRegistry.test(name) && first !== 'index.docker.io' ? first.toLowerCase() : 'docker.io',
    repository: `${officialImage.test(name) ? 'library/' : ''}${path}`,
    tag: tag ?? (digest === undefined ? 'latest' : undefined),
    digest,
  };
}

/** An entry in the form that `parseImage` gives. Undefined unless it is a registry, with or without a path. */
export function prefixOf(entry: string): string | undefined {
  const [host = '', ...path] = entry.replace(/\/$/, '').split('/');
  const image = parseImage([host, ...path, 'any', 'any'].join('/'));
  return image?.repository === [...path, 'any', 'any'].join('/') ? [image.registry, ...path].join('/') : undefined;
}

/** An image that a Pod pulls. `user` is such as `container web` or `volume models`. */
export interface LocatedImage {
  image: string | undefined;
  user: string;
  field: string;
}

/**
 * The images of all of a Pod's containers, and of its `image` volumes.
 *
 * @example
 * imagesOf(object).map(({ image, field }) => !parseImage(image)?.digest && deny('needs a digest', { field }));
 */
export const imagesOf = (pod: Pick<Pod, 'spec'>): LocatedImage[] => [
  ...locatedContainers(pod).map(({ container: { name, image }, field }) => ({
    image,
    user: `container ${name}`,
    field: `${field}.image`,
  })),
  ...(pod.spec?.volumes ?? []).flatMap(({ name, image }, index) =>
    image ? [{ image: image.reference, user: `volume ${name}`, field: `spec.volumes[${index}].image.reference` }] : [],
  ),
];
