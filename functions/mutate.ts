import { mutatingWebhook } from '../lib/admission/webhooks.ts';
import type { Bundle } from '../lib/aws/lambda/bundle.ts';
import type { HttpHandler } from '../lib/aws/lambda/http.ts';
import { webhook } from '../lib/aws/lambda/webhook.ts';
import { hooksRunBy } from '../lib/hooks/index.ts';

export const createHandler = (bundle: Bundle): HttpHandler =>
  webhook('mutate', bundle, mutatingWebhook(hooksRunBy('mutate', bundle.hooks)));
