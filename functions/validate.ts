import { validatingWebhook } from '../lib/admission/webhooks.ts';
import type { Bundle } from '../lib/aws/lambda/bundle.ts';
import type { HttpHandler } from '../lib/aws/lambda/http.ts';
import { catchingLateErrors } from '../lib/aws/lambda/late-errors.ts';
import { webhook } from '../lib/aws/lambda/webhook.ts';

export const createHandler = (bundle: Bundle): HttpHandler =>
  webhook('validate', bundle, validatingWebhook(catchingLateErrors('validate', bundle.hooks)));
