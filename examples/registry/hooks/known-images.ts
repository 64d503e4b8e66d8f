import { deny, type Finding, validate } from 'podless';
import { Pod } from 'podless/kinds';
import { ImageNotFound, requireImage } from './ecr.ts';

const imagesOf = (pod?: Pod): string[] =>
  [pod?.spec?.initContainers, pod?.spec?.containers, pod?.spec?.ephemeralContainers].flatMap(
    (containers) => containers?.map(({ image = '' }) => image) ?? [],
  );

async function checkImage(image: string, registry: string, signal: AbortSignal): Promise<Finding | undefined> {
  if (!image.startsWith(`${registry}/`)) return deny(`${image} is not from ${registry}`);
  try {
    await requireImage(image, signal);
    return undefined;
  } catch (error) {
    if (error instanceof ImageNotFound) return deny(`${image} is not in the registry`);
    // Any other error fails the hook, and its failurePolicy turns that into a denial.
    throw error;
  }
}

export const knownImages = validate(
  Pod,
  {
    iam: [{ actions: ['ecr:DescribeImages'], resources: ['arn:aws:ecr:eu-west-1:123456789012:repository/*'] }],
    timeoutSeconds: 5,
  },
  ({ object, oldObject, values, signal }) => {
    // A running Pod can still be labelled after its image has expired from the registry.
    const added = new Set(imagesOf(object)).difference(new Set(imagesOf(oldObject)));
    return Promise.all([...added].map((image) => checkImage(image, values.registry, signal)));
  },
);
