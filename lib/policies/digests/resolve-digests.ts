import { createHash } from 'node:crypto';
import pMap from 'p-map';
import * as z from 'zod/mini';
import { type Access, cached, deny, type Finding, type Findings, mutate, PublicError } from '../../index.ts';
import { Pod } from '../../kinds.ts';
import { containersOf } from '../containers.ts';
import { type ImageReference, imagesOf, type LocatedImage, parseImage, prefixOf } from '../images.ts';
import { checkOptions, listOf, type MutatorOptions, mutatorOptionNames } from '../options.ts';
import { ecrDigest, ecrPermissions, isEcr } from './ecr.ts';
import { ImageUnavailable } from './http.ts';
import { authorizationsFor, type Login, loginsOf } from './pull-secrets.ts';
import { registryDigest } from './registry.ts';

/** The options of `resolveDigests`, with those of `mutate`. */
export interface ResolveDigestsOptions extends MutatorOptions {
  /** The registries that may be asked, such as `docker.io` or `ghcr.io/acme`. Images from any other keep their tags. */
  registries: string[];
  /** The pull Secrets that may be read, by name, or `true` for any Secret. Default: none. */
  pullSecrets?: boolean | string[];
  /** How long a digest is reused, and so how long a tag that has moved may go unnoticed. Default: 10. */
  cacheSeconds?: number;
}

/** An entry of `registries` as the start of an image's full name. Empty if it is none. */
const prefixIn = (entry: string): string => prefixOf(entry.replace(/^https?:\/\//, '')) ?? '';

function originOf(entry: string): string {
  const [host] = prefixIn(entry).split('/');
  return `${entry.startsWith('http:') ? 'http' : 'https'}://${host === 'docker.io' ? 'registry-1.docker.io' : host}`;
}

const holds = (entry: string, { registry, repository }: ImageReference): boolean =>
  `${registry}/${repository}/`.startsWith(`${prefixIn(entry)}/`);

function accessTo(pullSecrets: boolean | string[], namespaces: (string | undefined)[] = [undefined]): Access[] {
  const resourceNames = pullSecrets === true ? undefined : pullSecrets || [];
  return (pullSecrets ? namespaces : []).flatMap((namespace) => [
    { apiGroups: [''], resources: ['secrets'], verbs: ['get'], resourceNames, namespace },
    { apiGroups: [''], resources: ['serviceaccounts'], verbs: ['get'], namespace },
  ]);
}

/** Tries each login, and then the function's role for ECR, or no login for any other registry. */
function resolverOf(
  seconds: number,
): (origin: string, image: ImageReference, logins: Login[], signal: AbortSignal) => Promise<string> {
  const remembered = cached({ seconds }, (_key, lookUp: () => Promise<string>) => lookUp());
  return async (origin, image, logins, signal) => {
    const tag = { origin, repository: image.repository, tag: image.tag ?? 'latest' };
    // The login is part of the key, so that one tenant is never told what only another may know.
    const ask = (basic?: string): Promise<string> =>
      remembered(
        createHash('sha256')
          .update(JSON.stringify([tag, basic]))
          .digest('hex'),
        () => (isEcr(image.registry) && !basic ? ecrDigest(tag, signal) : registryDigest(tag, signal, basic)),
      );
    let refusal: unknown;
    for (const basic of [...authorizationsFor(image, logins), undefined]) {
      try {
        return await ask(basic);
      } catch (error) {
        if (!(error instanceof ImageUnavailable)) throw error;
        refusal ??= error;
      }
    }
    throw refusal;
  };
}

/** Replaces images, by what uses them, as `imagesOf` names that. */
function replaceImages(pod: Pick<Pod, 'spec'>, images: Map<string, string>): void {
  for (const container of containersOf(pod)) {
    const image = images.get(`container ${container.name}`);
    if (image) container.image = image;
  }
  for (const volume of pod.spec?.volumes ?? []) {
    const reference = images.get(`volume ${volume.name}`);
    if (reference) volume.image = { ...volume.image, reference };
  }
}

const concurrency = 8;

async function pinImages(
  pod: Pick<Pod, 'spec'>,
  oldPod: Pick<Pod, 'spec'> | undefined,
  tagged: LocatedImage[],
  withDigest: (image: string) => Promise<string>,
): Promise<Findings> {
  const running = new Map(imagesOf(oldPod ?? {}).map(({ user, image }) => [user, image]));
  const pinned = new Map<string, string>();
  async function pin({ image = '', user, field }: LocatedImage): Promise<Finding | undefined> {
    const before = running.get(user);
    try {
      // A new image restarts its container. So if the tag is the same, as when a manifest is applied again, so is the image.
      pinned.set(user, before?.split('@')[0] === image ? before : await withDigest(image));
    } catch (error) {
      const fault = `${user}: cannot find the digest of ${image}`;
      if (error instanceof ImageUnavailable) return deny(`${fault}: ${error.message}`, { field });
      throw error instanceof PublicError ? new PublicError(`${fault}: ${error.message}`) : error;
    }
  }
  const findings = await pMap(tagged, pin, { concurrency });
  replaceImages(pod, pinned);
  return findings;
}

/**
 * Adds the digest to each image of a Pod that has only a tag, so that the Pod keeps running that very image.
 *
 * @example
 * export const digests = resolveDigests({ registries: ['docker.io', 'ghcr.io/acme'], pullSecrets: ['regcred'] });
 */
export function resolveDigests(given: ResolveDigestsOptions): ReturnType<typeof mutate> {
  const [registryHelp, secondsHelp] = [
    'expected a registry such as docker.io or ghcr.io/acme',
    'expected seconds above 0',
  ];
  checkOptions(
    'resolveDigests',
    given,
    {
      registries: listOf(
        z.string(registryHelp).check(z.refine((entry) => URL.canParse(originOf(entry)), registryHelp)),
        'registries, such as docker.io',
      ),
      pullSecrets: z.optional(
        z.union([z.boolean(), listOf(z.string(), 'names')], 'expected true, or the names of Secrets'),
      ),
      cacheSeconds: z.optional(z.number(secondsHelp).check(z.positive(secondsHelp))),
    },
    mutatorOptionNames,
  );
  const { registries, pullSecrets = false, cacheSeconds = 10, ...options } = given;
  const reads = [...accessTo(pullSecrets, options.namespaces), ...(options.reads ?? [])];
  const iam = [...registries.flatMap((entry) => ecrPermissions(prefixIn(entry))), ...(options.iam ?? [])];
  // Made on first use, because the prefilter compiler gives up on a factory that calls `cached`.
  let resolve: ReturnType<typeof resolverOf> | undefined;

  return mutate(Pod, { ...options, reads, iam }, async (context) => {
    const { object, oldObject, signal } = context;
    const tagged = imagesOf(object).filter(({ image }) => !image?.includes('@'));
    if (tagged.length === 0) return;

    let logins: Promise<Login[]> | undefined;
    async function withDigest(text: string): Promise<string> {
      const image = parseImage(text);
      const registry = image && registries.find((each) => holds(each, image));
      if (!image || !registry) return text;
      if (pullSecrets) logins ??= loginsOf(object.spec ?? {}, context, pullSecrets);
      resolve ??= resolverOf(cacheSeconds);
      return `${text}@${await resolve(originOf(registry), image, (await logins) ?? [], signal)}`;
    }
    return pinImages(object, oldObject, tagged, withDigest);
  });
}
