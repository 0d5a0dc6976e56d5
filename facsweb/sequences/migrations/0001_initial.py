import django.db.models.deletion
import uuid
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('studies', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Sequence',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=200)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('source_key', models.CharField(blank=True, max_length=300)),
                ('source_name', models.CharField(blank=True, help_text="The uploaded file's name.", max_length=255)),
                ('source_size', models.PositiveBigIntegerField(default=0, help_text='In bytes.')),
                ('checksum', models.CharField(blank=True, help_text='SHA-256 of the SHA-256 digests of its 8 MiB parts.', max_length=64)),
                ('proxy_key', models.CharField(blank=True, max_length=300)),
                ('face_boxes_key', models.CharField(blank=True, max_length=300)),
                ('damage', models.CharField(blank=True, help_text='A warning, if some frames could not be decoded.', max_length=300)),
                ('frame_count', models.PositiveIntegerField(default=0, help_text='0 until the video has been decoded.')),
                ('frame_rate', models.FloatField(default=30.0, help_text='Frames a second; for video, the mean.')),
                ('packed_times', models.BinaryField(blank=True, default=b'')),
                ('width', models.PositiveIntegerField(default=0)),
                ('height', models.PositiveIntegerField(default=0)),
                ('is_pair', models.BooleanField(default=False, help_text='Two pictures: neutral, then peak.')),
                ('peak_frame', models.PositiveIntegerField(blank=True, null=True)),
                ('neutral_frame', models.PositiveIntegerField(default=0)),
                ('neutral_sequence', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='sequences.sequence')),
                ('study', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='sequences', to='studies.study')),
                ('subject', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='sequences', to='studies.subject')),
            ],
        ),
        migrations.CreateModel(
            name='Upload',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ('subject_name', models.CharField(max_length=200)),
                ('name', models.CharField(help_text='Of the sequence.', max_length=200)),
                ('file_name', models.CharField(max_length=255)),
                ('size', models.PositiveBigIntegerField(help_text='In bytes.')),
                ('fingerprint', models.CharField(blank=True, max_length=100)),
                ('pictures', models.JSONField(blank=True, default=list, help_text="For a folder: each picture's name and size.")),
                ('frame_rate', models.FloatField(default=30.0)),
                ('digests', models.BinaryField(default=b'', help_text='The SHA-256 of each part received.')),
                ('is_duplicate', models.BooleanField(default=False, help_text='The study had this file already, as `sequence`.')),
                ('updated_at', models.DateTimeField(auto_now=True)),
                ('sequence', models.ForeignKey(blank=True, help_text='Set by the last part.', null=True, on_delete=django.db.models.deletion.CASCADE, related_name='uploads', to='sequences.sequence')),
                ('study', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='uploads', to='studies.study')),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
            options={
                'ordering': ['updated_at'],
            },
        ),
        migrations.AddIndex(
            model_name='sequence',
            index=models.Index(fields=['study', 'checksum'], name='sequences_s_study_i_fbbb59_idx'),
        ),
        migrations.AddConstraint(
            model_name='sequence',
            constraint=models.UniqueConstraint(fields=('subject', 'name'), name='one_sequence_name_per_subject'),
        ),
    ]
